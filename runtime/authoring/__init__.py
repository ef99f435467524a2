"""What a block is written with: the base classes, fields and parameters."""

from .block import Block, Origin, ShownRobot, StateChart, Transition
from .declarations import BLOCK_KEYS, Declaration, declaration
from .equations import Equations, Results, Trace
from .fields import (
    REQUIRED,
    Dims,
    Field,
    Fresh,
    Gaussian,
    Handle,
    Input,
    Latency,
    Output,
    Random,
    Routine,
    Scratch,
    State,
    Table,
    Uniform,
)
from .formula_params import (
    FormulaSetting,
    Named,
    NamedFormulas,
    NamedNumbers,
    OneFormula,
    check_variable,
    read_labelled,
)
from .linear_systems import LinearSystem
from .ode import Integrated, Ode
from .params import IDENTITY, File, Flag, ModuleSymmetric, Names, Param, Setting, Symmetric, Text, Texts, Value
from .realisation import Matrices, TunableForm, tunable_form, zero_order_hold
