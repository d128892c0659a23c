"""The policy for the person who answers for it: its rules as sentences, what changed, and changing a limit.

`reading.sentences` gives every key of a policy a sentence, or a place among the technical settings. A new key needs
a row in `tools.py` or `sections.py`. A row of `sections.NUMBERS` also puts it on the form.
"""

from reviewapp.admin.policy.money import who_may

__all__ = ["who_may"]
