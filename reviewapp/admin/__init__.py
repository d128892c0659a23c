"""The reviewer's desk, in Django admin. `urls.py` lists all that is on it; no other module registers anything.

There are three things to add, each with a line in `urls.py`:

- A model's list and page: subclass `ScopedAdmin`, as `cohorts.py` does.
- A page of its own: describe its view with `@page`, as `finance.py` does.
- A panel on another page: describe its function with `@panel`, as `proof.py` does.

A view gets `request.actor`: the person, in their current workspace. It may raise `Refused`, which becomes a page with
that status. No view runs in a transaction. Every form that changes something includes `{% form_fields %}`, and its
view calls `presses.require_seen` or, if a second press would make a second thing, `presses.once`.

Make every link with `reverse` or `{% url %}`, which put the workspace in it (`addresses.py`). A form with
`{% form_fields %}` also gets back what was typed after a login that had ended (`unsent.py`).

Templates extend "desk/base.html", fill `content`, and `{% load desk %}`. Pass all that a user or an agent wrote through
`|visible`. Show what may be large as an `Excerpt`, or with `{% message %}`, `{% exact %}` or `{% latest %}` (see
`more.py`). The Content-Security-Policy allows no inline script or style; static/desk/desk.css begins with a list of its
classes.
"""
