"""A server's URL, whose password must stay out of everything that is printed."""

import re
from dataclasses import dataclass, field
from urllib.parse import unquote

from recsys_spark.errors import SettingsError


@dataclass(frozen=True)
class ServerUrl:
    whole: str = field(repr=False)

    def __post_init__(self) -> None:
        # A client would take part of such a password for the host or the database, and name it in its error.
        if re.search(r"[/?#@]", self._login):
            raise SettingsError(
                "--to: percent-encode the URL's user and password: @ is %40, / is %2F, ? is %3F and # is %23."
            )

    def __str__(self) -> str:
        """Without the login and the parameters."""
        scheme, _, rest = self.whole.partition("://")
        return f"{scheme}://{re.split('[?#]', rest.rpartition('@')[2])[0]}"

    @property
    def _login(self) -> str:
        return self.whole.partition("://")[2].rpartition("@")[0]

    def redact(self, error: Exception) -> str:
        """A client's message, on one line."""
        passwords = [self._login.partition(":")[2], *re.findall(r"password=([^&]*)", self.whole, re.I)]
        message = str(error)
        for password in sorted({*passwords, *map(unquote, passwords)} - {""}, key=len, reverse=True):
            message = re.sub(rf"(?<!\w){re.escape(password)}(?!\w)", "***", message)
        return " ".join(message.split())
