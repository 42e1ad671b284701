// What a search needs of NNI's remote service, which would otherwise hang or crash when a machine is lost.
const fs = require('fs');
const path = require('path');
const { setTimeout: sleep } = require('timers/promises');

const RESULT = 'result.npz'; // as in mailbox.py
const MOST_MISSED_PINGS = 4; // one in five seconds
const RECONNECTING_MS = 60_000;

function around(owner, name, wrapper) {
  const original = owner[name];
  owner[name] = function (...args) {
    return wrapper.call(this, (...changed) => original.apply(this, changed.length ? changed : args), ...args);
  };
}

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

// The tuner prepares the data only after NNI would have uploaded the config's folder, which the machines do not need.
function uploadTheParcel({ service }) {
  around(service, 'uploadDirectory', async function (upload, name) {
    if (!this.config.trialCommand.includes('archscout.experiment.trial')) return upload();
    const parcel = path.join(global.nni.paths.experimentRoot, 'archscout', 'parcel');
    while (!fs.existsSync(parcel)) await sleep(100);
    return upload(name, parcel);
  });
}

// NNI fetches a trial's logs on request. Its result comes with them, as a metric would be kept in NNI's database.
function fetchResultsWithTheLogs({ worker }) {
  around(worker, 'downloadTrialLog', async function (download, trial) {
    const folder = await download();
    const remote = path.join(path.dirname(this.uploadDir), 'trials', trial, RESULT);
    const draft = path.join(folder, `draft-${RESULT}`);
    try {
      await this.ssh.download(remote, draft);
      fs.renameSync(draft, path.join(folder, RESULT));
      (await this.ssh.sftp()).unlink(remote, () => {});
    } catch {
      fs.rmSync(draft, { force: true }); // There is none, or the machine is lost.
    }
    return folder;
  });
}

// A trial keeper takes metrics from anyone, on all addresses. Only the trials on its own machine need it.
function keepTrialKeepersOnLoopback({ ssh }) {
  around(ssh, 'run', async function (run, command) {
    const [, script, folder] = command.match(/^(.*\.(?:launch_trial_keeper|check_trial_keeper_alive)) (.*)$/) ?? [];
    if (!script) return run();
    if (script.endsWith('alive')) return run(`${script} ${quoted(folder)}`);
    const preload = path.join(folder, 'loopback.cjs');
    await this.writeFile(preload, fs.readFileSync(path.join(__dirname, 'loopback.cjs')));
    return run(`NODE_OPTIONS=${quoted(`--require ${JSON.stringify(preload)}`)} ${script} ${quoted(folder)}`);
  });
}

// NNI takes the machines in turn, however many trials each is busy with.
function preferTheLeastBusyMachine({ compat }) {
  around(compat, 'schedule', function (next) {
    const running = Object.values(this.trialJobs).filter((trial) => ['WAITING', 'RUNNING'].includes(trial.status));
    const load = (id) => running.filter((trial) => trial.envId === id).length;
    const least = Math.min(...this.environments.map(({ id }) => load(id)));
    let chosen = next();
    while (chosen !== null && load(chosen) > least) chosen = next();
    return chosen;
  });
}

// A machine that loses power or its cable closes nothing, and NNI's own check of its pings never fails.
function noticeSilentMachines({ worker }) {
  around(worker, 'setChannel', function (setChannel, channel) {
    const watch = setInterval(() => {
      if (channel.closing) clearInterval(watch);
      else if (channel.connection?.missingPongs >= MOST_MISSED_PINGS) channel.terminate('The machine is silent');
    }, 1000);
    watch.unref();
    return setChannel();
  });
}

function outliveLostMachines({ service, compat, ssh }) {
  around(ssh, 'connect', async function (connect) {
    await connect();
    this.client.on('error', (error) => this.log.warning('SSH connection lost:', error.message));
    this.closed = new Promise((resolve) => this.client.on('close', () => resolve({ code: 255 })));
  });
  around(ssh, 'exec', function (exec) {
    return Promise.race([exec(), this.closed]);
  });
  // A call to a lost machine is never answered, and would hold up all trials.
  const untilLost = (service, worker, call) => {
    let watch;
    const lost = new Promise((resolve) => {
      watch = setInterval(() => service.workers.includes(worker) || resolve(null), 200);
    });
    return Promise.race([call, lost]).finally(() => clearInterval(watch));
  };
  around(service, 'createTrial', function (create, machine) {
    return untilLost(this, this.workersByEnv.get(machine), create());
  });
  for (const name of ['stopTrial', 'downloadTrialDirectory']) {
    around(service, name, function (call, trial) {
      return untilLost(this, this.workersByTrial.get(trial), call());
    });
  }
  // NNI tries a lost machine once more, and goes on listing it if that fails.
  around(service, 'restartWorker', async function (restart) {
    const restarted = restart();
    const successor = this.workers.pop();
    this.restarting = (this.restarting ?? 0) + 1;
    await Promise.race([restarted, sleep(RECONNECTING_MS, null, { ref: false })]);
    this.restarting -= 1;
    if (successor.isReady) this.workers.push(successor);
    this.emitEnvUpdate();
  });
  around(compat, 'schedule', function (next) {
    if (this.environments.length || this.v3.restarting) return next();
    throw new Error('No remote machine is left. Bring one back, and then stop and resume the experiment.');
  });
}

module.exports = function (managersModule) {
  const parts = {
    service: managersModule('training_service/remote_v3/remote').RemoteTrainingServiceV3.prototype,
    worker: managersModule('training_service/remote_v3/worker').Worker.prototype,
    ssh: managersModule('training_service/remote_v3/ssh').Ssh.prototype,
    compat: managersModule('training_service/v3/compat').V3asV1.prototype,
  };
  around(parts.worker, 'upload', async function (upload) {
    await upload();
    this.isReady = true;
  });
  const mends = [uploadTheParcel, fetchResultsWithTheLogs, keepTrialKeepersOnLoopback, preferTheLeastBusyMachine];
  for (const mend of [...mends, noticeSilentMachines, outliveLostMachines]) mend(parts);
};
