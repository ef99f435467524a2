"""The QP solver DAQP (Arnström, Bemporad and Axehill 2022) behind C addresses, for compiled code to call.

It solves  min w'w + s's / SOFTNESS  with  lower - s <= M w <= upper + s,  where s is 0 in all but the soft rows.
The structures and constants are those of types.h and constants.h in DAQP 0.12.
"""

from __future__ import annotations

import ctypes
from ctypes import byref, c_double, c_int, c_void_p
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np

from ...runtime.foreign import array_at, call
from ...runtime.system import missing, optional

REQUIREMENT = "daqp>=0.12.1,<0.13"
SOFTNESS = 1e-4
TOLERANCE = 1e-8  # by which a row may pass its bound
INFINITY = 1e30

# The bits of a row's `sense`. A row that is IGNORED and not ACTIVE costs the solver nothing.
ACTIVE = 1
LOWER = 2
IGNORED = 4
SOFT = 8
ITERATION_LIMIT = -4  # the exit flag. Those above 0 mean solved
_NONE = -1  # as an index


def _fields(*groups: tuple[Any, str]) -> list[tuple[str, Any]]:
    return [(name, kind) for kind, names in groups for name in names.split()]


class _Settings(ctypes.Structure):
    """DAQPSettings, with room for the fields that a later version may add."""

    _fields_ = _fields(
        (c_double, "primal_tol dual_tol zero_tol pivot_tol progress_tol"),
        (c_int, "cycle_tol iter_limit"),
        (c_double, "fval_bound eps_prox eta_prox rho_soft rel_subopt abs_subopt sing_tol refactor_tol time_limit"),
        (c_double, "w_soft"),
        (c_int, "eq_reduction presolve"),
        (c_int * 64, "room_to_grow"),
    )


class _Workspace(ctypes.Structure):
    """DAQPWorkspace, with room for the fields that a later version may add."""

    _fields_ = _fields(
        (c_void_p, "qp"),
        (c_int, "n m ms"),
        (c_void_p, "M dupper dlower Rinv v sense scaling RinvD x xold lam lam_star u"),
        (c_double, "fval fval_offset"),
        (c_void_p, "L D xldl zldl"),
        (c_int, "reuse_ind"),
        (c_void_p, "WS"),
        (c_int, "n_active iterations sing_ind"),
        (c_void_p, "prox_mask"),
        (c_int, "n_prox"),
        (c_double, "soft_slack"),
        (c_void_p, "settings bnb"),
        (c_int, "outer_iter"),
        (c_void_p, "hierarchy avi eq timer Mu rho_ls rho_us w_ls w_us"),
        (c_int, "state"),
        (c_void_p, "Mop"),
        (c_int * 64, "room_to_grow"),
    )


# Where the fields that compiled code uses lie, in bytes.
_M = _Workspace.M.offset
_SENSE = _Workspace.sense.offset
_LAM = _Workspace.lam.offset
_L = _Workspace.L.offset
_D = _Workspace.D.offset
_WS = _Workspace.WS.offset
_REUSE_IND = _Workspace.reuse_ind.offset
_N_ACTIVE = _Workspace.n_active.offset
_ITERATIONS = _Workspace.iterations.offset
_SING_IND = _Workspace.sing_ind.offset
_SETTINGS = _Workspace.settings.offset
_ITER_LIMIT = _Settings.iter_limit.offset


class Workspace:
    """DAQP's working memory for one size of problem. It carries nothing over a `start` or `resume`.

    `address` is its own, and `at` has those of its arrays. `restart` and `iterate` are the addresses of functions.
    """

    def __init__(self, variables: int, rows: int, soft_rows: int) -> None:
        library = _library()
        self._settings = _Settings()
        library.daqp_default_settings(byref(self._settings))
        self._settings.primal_tol = TOLERANCE
        self._settings.rho_soft = SOFTNESS
        most = variables + soft_rows + 1  # rows in the working set
        sizes = dict.fromkeys(("lam", "lam_star", "D", "xldl", "zldl", "WS"), most)
        sizes |= dict.fromkeys(("dlower", "dupper", "sense"), rows)
        sizes |= {"u": variables, "xold": variables, "L": most * (most + 1) // 2}
        self._arrays = {name: np.zeros(size) for name, size in sizes.items()}
        self.at = {name: array.ctypes.data for name, array in self._arrays.items()}
        self._work = _Workspace(m=rows, settings=ctypes.addressof(self._settings), **self.at)
        library.init_daqp_workspace(byref(self._work), variables)
        self.address = ctypes.addressof(self._work)
        self.restart = ctypes.cast(library.daqp_reactivate_constraints, c_void_p).value or 0
        self.iterate = ctypes.cast(library.daqp_ldp, c_void_p).value or 0


def _pointer(address: int) -> np.ndarray:
    return array_at(address, (1,), np.int64)


def _int(address: int) -> np.ndarray:
    return array_at(address, (1,), np.int32)


def start(restart: int, workspace: int, M: np.ndarray) -> None:
    """Begin a problem, from the rows that are marked ACTIVE. DAQP reads M in place, until the caller returns."""
    _pointer(workspace + _M)[0] = M.ctypes.data
    call(restart, workspace)


def save_factors(workspace: int, rows: np.ndarray, L: np.ndarray, D: np.ndarray) -> int:
    """Copy out the active rows and their LDL' factors. Returns how many rows, or 0 if too many or dependent."""
    count = int(_int(workspace + _N_ACTIVE)[0])
    if count > len(rows) or _int(workspace + _SING_IND)[0] != _NONE:
        return 0
    own_rows, own_L, own_D = _factors(workspace, count)
    for i in range(count):
        rows[i] = own_rows[i]
        D[i] = own_D[i]
    for i in range(len(own_L)):
        L[i] = own_L[i]
    return count


def resume(workspace: int, M: np.ndarray, count: int, rows: np.ndarray, L: np.ndarray, D: np.ndarray) -> None:
    """As `start`, but from the saved factors of those rows, so that they are not computed again."""
    _pointer(workspace + _M)[0] = M.ctypes.data
    _int(workspace + _N_ACTIVE)[0] = count
    _int(workspace + _SING_IND)[0] = _NONE
    _int(workspace + _REUSE_IND)[0] = 0
    own_rows, own_L, own_D = _factors(workspace, count)
    sense = array_at(_pointer(workspace + _SENSE)[0], (len(M),), np.int32)
    multipliers = array_at(_pointer(workspace + _LAM)[0], (count,), np.float64)
    for i in range(count):
        own_rows[i] = rows[i]
        own_D[i] = D[i]
        multipliers[i] = -1.0 if sense[rows[i]] & LOWER else 1.0  # any of the right sign will do
    for i in range(len(own_L)):
        own_L[i] = L[i]


def _factors(workspace: int, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rows = array_at(_pointer(workspace + _WS)[0], (count,), np.int32)
    L = array_at(_pointer(workspace + _L)[0], (count * (count + 1) // 2,), np.float64)
    D = array_at(_pointer(workspace + _D)[0], (count,), np.float64)
    return rows, L, D


def solve(iterate: int, workspace: int, most: int) -> tuple[int, int]:
    """Go on from where the solver stands, for `most` iterations at most. Returns the exit flag and how many it took."""
    _int(_pointer(workspace + _SETTINGS)[0] + _ITER_LIMIT)[0] = most + 1  # it stops one short of its limit
    flag = call(iterate, workspace)
    return flag, min(int(_int(workspace + _ITERATIONS)[0]), most)


@cache
def _library() -> Any:
    return ctypes.CDLL(optional("daqp", "this block", REQUIREMENT).__file__)


@cache
def check_interface() -> None:
    """Refuse a DAQP whose C interface is not the one that `Workspace` was written for."""
    try:
        _check_layout()
        _solve_a_trial()
    except (AttributeError, OSError, RuntimeError) as error:
        found = f"and cannot use the C interface of daqp {version('daqp')}: {error}"
        raise missing("this block", REQUIREMENT, found) from error


def _check_layout() -> None:
    """Look for the values that DAQP writes into empty structures. These calls follow no pointer."""
    settings = _Settings()
    work = _Workspace(u=8, Mop=8)
    _library().daqp_default_settings(byref(settings))
    _library().init_daqp_workspace(byref(work), 3)
    found = settings.iter_limit, settings.rho_soft, work.n, work.x, work.sing_ind, work.outer_iter, work.Mop
    if found != (10_000, 1e-6, 3, 8, -1, 1, None):
        raise RuntimeError("its workspace is not laid out as expected")


def _solve_a_trial() -> None:
    """Solve for w[0] >= 1, w[1] <= -2 softly, and a row that is ignored."""
    trial = Workspace(2, 3, 1)
    M = np.array([[1.0, 0], [0, 1], [1, 1]])
    array_at(trial.at["dlower"], (3,), np.float64)[:] = 1, -INFINITY, 5
    array_at(trial.at["dupper"], (3,), np.float64)[:] = INFINITY, -2, 6
    array_at(trial.at["sense"], (3,), np.int32)[:] = ACTIVE | LOWER, SOFT, IGNORED
    start(trial.restart, trial.address, M)
    flag, iterations = solve(trial.iterate, trial.address, 10)
    w = array_at(trial.at["u"], (2,), np.float64)
    if flag <= 0 or iterations != 2 or not np.allclose(w, [1, -2 / (1 + SOFTNESS)], rtol=1e-12):
        raise RuntimeError("it gives a wrong answer to a trial problem")
