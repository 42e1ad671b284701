// Loaded into NNI's manager before its own code (see loopback.py), for what it has no option for.
const path = require('path');
const { setTimeout: sleep } = require('timers/promises');
const { listenOnLoopbackOnly } = require('./loopback.cjs');

const TUNER_START_MS = 60_000;

function managersModule(name) {
  return require(path.join(path.dirname(process.argv[1]), name));
}

// Left alone, the web UI and `nnictl experiment status` say only that the tuner "may have crashed".
function showTheTunersError() {
  const manager = managersModule('core/nnimanager').NNIManager.prototype;
  const addEventListeners = manager.addEventListeners;
  manager.addEventListeners = function () {
    this.dispatcher.onError((error) => this.status.errors.push(error.message));
    addEventListeners.call(this);
  };
}

// NNI notes that an assessor stopped a trial only once it has ended, by when it is listed as cancelled by the user.
function showEarlyStops() {
  const service = managersModule('training_service/v3/compat').V3asV1.prototype;
  const cancelTrialJob = service.cancelTrialJob;
  service.cancelTrialJob = function (id, isEarlyStopped) {
    this.trialJobs[id].isEarlyStopped = Boolean(isEarlyStopped);
    return cancelTrialJob.call(this, id, isEarlyStopped);
  };
}

// NNI lists any trial that a signal ended as cancelled by the user, also if it was killed or its machine was lost.
function showDeaths() {
  const service = managersModule('training_service/v3/compat').V3asV1.prototype;
  const getTrialJob = service.getTrialJob;
  service.getTrialJob = async function (id) {
    const trial = await getTrialJob.call(this, id);
    if (trial?.status === 'USER_CANCELED' && trial.isEarlyStopped === undefined) {
      trial.status = this.environments.some((machine) => machine.id === trial.envId) ? 'FAILED' : 'SYS_CANCELED';
    }
    return trial;
  };
}

// NNI gives waiting parameters to whichever trial asks first, but lists and ends each trial under those it was started
// for. With concurrent trials its exports then pair the wrong metrics, and its own tuners crash on the wrong ends.
function keepParametersWithTheirTrials() {
  const service = managersModule('training_service/v3/compat').V3asV1.prototype;
  const submitTrialJob = service.submitTrialJob;
  service.submitTrialJob = async function (form) {
    const trial = await submitTrialJob.call(this, form);
    const place = this.parameters.indexOf(form.hyperParameters.value);
    if (place >= 0) this.allocatedParameters.set(trial.id, this.parameters.splice(place, 1)[0]);
    return trial;
  };
}

// NNI allows a tuner ten seconds to connect. On a busy machine, importing NNI itself can take longer.
function waitForASlowTuner() {
  const manager = managersModule('core/nnimanager').NNIManager.prototype;
  const run = manager.run;
  manager.run = async function () {
    const { connect } = managersModule('core/tuner_command_channel').getTunerServer();
    const giveUpAt = Date.now() + TUNER_START_MS;
    while (!connect.settled && isAlive(this.dispatcherPid) && Date.now() < giveUpAt) await sleep(100);
    return run.call(this);
  };
}

// While it starts, the manager answers in plain text, at which `nnictl` crashes.
function answerOnlyWhenReady() {
  global.nni.rest.registerSyncHandler('GET', '/api/v1/nni/check-status', async (request, response, next) => {
    while (global.nni.shutdown.processStatus === 'initializing') await sleep(20);
    next();
  });
}

function isAlive(pid) {
  try {
    return pid > 0 && process.kill(pid, 0);
  } catch {
    return false;
  }
}

// `archscout search --nni` stops its manager itself, unless it is killed outright.
function stopWhenGone(pid) {
  const watch = setInterval(() => {
    if (isAlive(pid)) return;
    clearInterval(watch);
    process.kill(process.pid, 'SIGTERM');
  }, 500);
  watch.unref();
}

// Any other Node program that a trial starts inherits this file too.
if (process.argv.includes('--experiment-id')) {
  if (process.env.ARCHSCOUT_NNI_PUBLIC !== '1') listenOnLoopbackOnly(process.env.ARCHSCOUT_NNI_LISTEN);
  if (process.env.ARCHSCOUT_LAUNCHER_PID) stopWhenGone(Number(process.env.ARCHSCOUT_LAUNCHER_PID));
  // Once the manager's own modules have loaded.
  const patches = [showTheTunersError, showEarlyStops, showDeaths, keepParametersWithTheirTrials, waitForASlowTuner];
  for (const patch of [...patches, answerOnlyWhenReady]) setImmediate(patch);
  if (process.argv[process.argv.indexOf('--mode') + 1] === 'remote') {
    setImmediate(() => require('./remote.cjs')(managersModule));
  }
}
