"""Reports an exception from a block's own code as a mistake in the graph."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import Invalid, describe_exception
from .instance import Instance


@contextmanager
def report_block_errors(block: Instance, method: str = "describe") -> Iterator[None]:
    """Turn whatever a block's own code raises into a mistake at the block, or at the parameter it names."""
    try:
        yield
    except Invalid as error:
        raise Invalid(str(error), error.where or block.given.get(error.param)) from error
    except OverflowError as error:
        raise Invalid(f"a number overflows in its {method}. Check its parameters for a stray exponent.") from error
    except Exception as error:
        code = getattr(getattr(block.declared.cls, method), "__code__", None)
        raise Invalid(f"{method} failed: {describe_exception(error, code.co_filename if code else None)}") from error
