from agents.replies.checker import check_reply as check  # noqa: F401
