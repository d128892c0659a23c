"""Ids that sort by age and cannot be guessed."""

import re
import secrets
import threading
import time

ID = re.compile(r"\b[a-z]+_[0-9a-f]{28}\b")
_lock = threading.Lock()
_last_us = 0


def new_id(prefix: str) -> str:
    global _last_us
    with _lock:
        _last_us = moment = max(_last_us + 1, time.time_ns() // 1000)
    return f"{prefix}_{moment:014x}{secrets.token_hex(7)}"
