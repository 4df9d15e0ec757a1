"""Commands, terminal output and the search page. Nothing outside this package prints or exits."""

import sys

from deixis.errors import DeixisError
from deixis.platforms import require_supported

try:
    require_supported()  # here, because importing the commands would crash first
except DeixisError as error:
    sys.exit(f"deixis: {error}")
