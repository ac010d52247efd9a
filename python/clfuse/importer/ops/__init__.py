"""The op-spec's ops as functions on values, with their shape rules, and helpers built on them.

The library takes six axes. A value with more is a reshape, which each op looks through.
"""

from clfuse.importer.ops.core import *  # noqa: F403
from clfuse.importer.ops.counts import *  # noqa: F403
from clfuse.importer.ops.maps import *  # noqa: F403
from clfuse.importer.ops.moves import *  # noqa: F403
from clfuse.importer.ops.sums import *  # noqa: F403
