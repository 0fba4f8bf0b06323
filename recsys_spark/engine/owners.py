"""Ids for runs and temporary folders that say which process made them, and when.

A later job can then find and delete what a killed process left behind, without locks or heartbeats.
"""

import hashlib
import os
import re
import socket
from datetime import UTC, datetime, timedelta
from pathlib import Path

OWNER_ID = r"(?P<started>\d{8}_\d{6}_\d{6})_(?P<machine>[0-9a-f]{6})_(?P<process>\d+)"
LONGEST_JOB = timedelta(days=2)
TIME_FORMAT = "%Y%m%d_%H%M%S_%f"


def new_owner_id() -> str:
    return f"{datetime.now(UTC):{TIME_FORMAT}}_{_this_machine()}_{os.getpid()}"


def started_at(owner_id: str) -> datetime:
    return datetime.strptime(owner_id.rsplit("_", 2)[0], TIME_FORMAT).replace(tzinfo=UTC)


def is_abandoned(owner_id: str) -> bool:
    """Whether this is an owner id whose process has ended. One from another machine is judged by its age."""
    import psutil

    owner = re.fullmatch(OWNER_ID, owner_id)
    if owner is None:
        return False
    if owner["machine"] != _this_machine():
        return datetime.now(UTC) - started_at(owner_id) > LONGEST_JOB
    try:
        return psutil.Process(int(owner["process"])).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def _this_machine() -> str:
    # Containers may share a host name, yet number their processes apart.
    namespace = Path("/proc/self/ns/pid")
    name = f"{socket.gethostname()} {namespace.stat().st_ino if namespace.exists() else ''}"
    return hashlib.sha256(name.encode()).hexdigest()[:6]
