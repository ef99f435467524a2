"""The formula language: parsed against a list of allowed forms, and traced to a program on single numbers."""

from .derivatives import jacobian
from .expressions import CONSTANTS, Expression, Formula, FormulaList, Namespace, Numbers, ParamValue
from .operands import Operand
from .program import Instruction, Program
from .scalars import condition
from .terms import ProgramBuilder, Term, choose
from .tokens import KEYWORDS, NAME_IN_FORMULA
from .unit_rules import HERTZ, RADIANS_PER_SECOND, SECONDS, UNSTATED, Dimension
from .worksheet import Tracked, Worksheet, calculate, decide, pinned
