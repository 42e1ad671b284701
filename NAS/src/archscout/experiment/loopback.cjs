// NNI's servers have no password, and no option for the address that they listen on.
// This is loaded into the manager by manager.cjs, and into each remote machine's trial keeper by remote.cjs.
const http = require('http');
const net = require('net');

const listenAnywhere = net.Server.prototype.listen;

// At this address the trial keepers of remote machines can report in. The web UI and the REST interface are not there.
function admitTrialKeepers(manager, port, host) {
  const door = http.createServer((_, response) => response.writeHead(403).end());
  door.on('upgrade', (request, socket, head) => {
    const start = `/${global.nni.args.urlPrefix}/platform/`.replace('//', '/');
    const isTrialKeeper = request.url.startsWith(start) && /^[\w-]+\/\d+$/.test(request.url.slice(start.length));
    isTrialKeeper ? manager.emit('upgrade', request, socket, head) : socket.destroy();
  });
  door.on('error', (error) => manager.emit('error', error));
  listenAnywhere.call(door, { port, host }).unref();
}

function listenOnLoopbackOnly(addressForTrialKeepers) {
  net.Server.prototype.listen = function (...args) {
    const [where] = args;
    const port = typeof where === 'object' ? where?.port : where;
    if (!/^\d+$/.test(String(port))) return listenAnywhere.apply(this, args); // a file or a pipe
    if (addressForTrialKeepers) admitTrialKeepers(this, Number(port), addressForTrialKeepers);
    const whenListening = args.find((arg) => typeof arg === 'function');
    return listenAnywhere.call(this, { port: Number(port), host: '127.0.0.1' }, whenListening);
  };
}

if (process.argv[1]?.endsWith('trial_keeper/main.js')) listenOnLoopbackOnly();

module.exports = { listenOnLoopbackOnly };
