"""Errors whose message is meant for the user."""


class LikewiseError(Exception):
    """A problem that the user can mend. The message is one line that names the thing and the cause."""


class BackboneUnavailable(LikewiseError):
    """DINOv2's weights or its runtime can't be had. The `classic` engine needs neither."""


class Cancelled(Exception):
    """Raised from a progress callback to stop the work that called it."""
