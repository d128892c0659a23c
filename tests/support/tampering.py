"""Every small change that could be made to a bundle."""

import copy

from counterfoil.bundles import sign_bundle
from ledger import keys


def containers(value):
    if isinstance(value, dict | list):
        yield value
        for item in value.values() if isinstance(value, dict) else value:
            yield from containers(item)


def others(value):
    if isinstance(value, str):
        middle = len(value) // 2
        return [value[:middle] + ("0" if value[middle] != "0" else "1") + value[middle + 1 :], value + " ", None]
    return [value + 1, str(value)] if isinstance(value, int) else [None, "withheld"]


def variations(bundle):
    """The bundle with each value in turn changed, removed or repeated. Each is undone before the next."""
    for part in list(containers(bundle)):
        before = copy.copy(part)
        places = list(part) if isinstance(part, dict) else range(len(part))
        edits = [(part.__setitem__, place, other) for place in places for other in others(part[place])]
        edits += [(part.__delitem__, place) for place in places]
        edits.append((part.__setitem__, "more", 1) if isinstance(part, dict) else (part.append, (part or ["AA=="])[-1]))
        for edit, *arguments in edits:
            edit(*arguments)
            yield bundle
            part.clear()
            (part.update if isinstance(part, dict) else part.extend)(before)


def signed_again(bundle):
    return sign_bundle(bundle, keys.log_signer())
