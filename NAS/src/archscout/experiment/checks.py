"""What a whole search requires of its experiment's config and of the manager."""

import os
from ipaddress import ip_address
from typing import Any

import psutil

from archscout.errors import UserError
from archscout.experiment.loopback import LISTEN, PUBLIC
from archscout.experiment.processes import listening_addresses


def check_experiment(experiment: dict[str, Any], manager: psutil.Process) -> None:
    service, public, allowed = experiment["trainingService"], os.environ.get(PUBLIC) == "1", os.environ.get(LISTEN)
    listening = listening_addresses(manager)
    if not public and (opened := [each for each in listening - {allowed} if not ip_address(each).is_loopback]):
        raise UserError(
            f"NNI's manager is open to other machines at {opened[0]}. Stop it, and start it with the nnictl of "
            f"the environment that archscout is installed in. If you want it open, set {PUBLIC}=1."
        )
    if isinstance(service, list) or service["platform"] not in ("local", "remote") or service.get("reuseMode"):
        raise UserError("A search runs on one training service, `local` or `remote`, without reuseMode.")
    if service.get("trialGpuNumber"):
        raise UserError(
            "Each worker takes a GPU by itself. Remove trialGpuNumber; CUDA_VISIBLE_DEVICES picks the GPUs."
        )
    if service["platform"] == "remote" and not public and (address := service.get("nniManagerIp")) not in listening:
        raise UserError(
            "Remote machines connect back to NNI's manager, which listens on this machine only. Set nniManagerIp to "
            f"its address on a private network, and start nnictl with {LISTEN}={address or 'THAT_ADDRESS'}."
        )
