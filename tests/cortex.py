"""Builds C for a Cortex-M with Arm's GCC and newlib, and runs it under Unicorn, instruction by instruction."""

import io
import shutil
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import unicorn
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from unicorn import arm_const

GCC = "arm-none-eabi-gcc"
CHIPS = {
    "M4F": (arm_const.UC_CPU_ARM_CORTEX_M4, ["-mcpu=cortex-m4", "-mfpu=fpv4-sp-d16"]),
    "M7": (arm_const.UC_CPU_ARM_CORTEX_M7, ["-mcpu=cortex-m7", "-mfpu=fpv5-d16"]),
}
FLAGS = ["-mthumb", "-mfloat-abi=hard", "-ffunction-sections", "-fdata-sections", "--specs=nano.specs"]

FLASH, RAM, REGION = 0x0800_0000, 0x2000_0000, 0x10_0000
FREE = RAM + REGION // 4  # arguments lie above this, and the program's own variables below
STACK = range(RAM + 3 * REGION // 4, RAM + REGION)
RETURN = FLASH + REGION - 4
PAINT = b"\xa5"  # of RAM that nothing has written


def gcc(chip, *arguments, folder=None):
    """What the compiler prints."""
    if not shutil.which(GCC):
        raise FileNotFoundError(f"{GCC} is not on the path. `make verify` installs it, or says how to.")
    command = [GCC, *CHIPS[chip][1], *FLAGS, *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr[:3000])
    return done.stdout


class Binary:
    """An object file or a linked program."""

    def __init__(self, path):
        elf = ELFFile(io.BytesIO(path.read_bytes()))
        self.sections = [each for each in elf.iter_sections() if each["sh_flags"] & SH_FLAGS.SHF_ALLOC]
        self.symbols = {each.name: each for each in elf.get_section_by_name(".symtab").iter_symbols() if each.name}
        self.undefined = {name for name, each in self.symbols.items() if each["st_shndx"] == "SHN_UNDEF"}
        self.flash = sum(each["sh_size"] for each in self.sections if each["sh_type"] != "SHT_NOBITS")
        self.writable = sum(each["sh_size"] for each in self.sections if each["sh_flags"] & SH_FLAGS.SHF_WRITE)

    def function_at(self, address):
        """The name of the function that has an address."""
        functions = (each for each in self.symbols.values() if each["st_info"]["type"] == "STT_FUNC")
        before = (each for each in functions if each["st_value"] <= address + 1)  # a Thumb function's is odd
        return max(before, key=lambda each: each["st_value"]).name


class Board:
    """A processor with a program: all that some `entries` need of the `files`, which map names to text.

    `objects` has each C file as it was before the link.
    """

    def __init__(self, chip, files, entries, flags):
        with tempfile.TemporaryDirectory() as folder:
            for name, text in files.items():
                Path(folder, name).write_text(text)
            objects = {name: Path(folder, name).with_suffix(".o") for name in files if name.endswith(".c")}
            gcc(chip, *flags, "-c", *objects, folder=folder)
            kept = [f"--require-defined={entry}" for entry in entries]
            link = ",".join(["-Wl", "--gc-sections", f"-Ttext={FLASH:#x}", f"-Tdata={RAM:#x}", *kept])
            gcc(chip, "-nostartfiles", link, "-e", entries[0], *objects.values(), "-lm", "-o", "all.elf", folder=folder)
            self.objects = {name: Binary(path) for name, path in objects.items()}
            self.program = Binary(Path(folder, "all.elf"))
        self._cpu = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)  # UC_MODE_MCLASS would force an M33
        self._cpu.ctl_set_cpu_model(CHIPS[chip][0])
        self._cpu.mem_map(FLASH, REGION, unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC)
        self._cpu.mem_map(RAM, REGION, unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE)
        self._cpu.mem_write(RAM, PAINT * REGION)
        for section in self.program.sections:
            self._cpu.mem_write(section["sh_addr"], section.data())
        self._free = FREE

    def allocate(self, size):
        """The address of some bytes of RAM."""
        address = self._free
        self._free += size + -size % 8
        return address

    def write(self, address, array):
        self._cpu.mem_write(address, array.tobytes())

    def read(self, address, count, dtype):
        return np.frombuffer(self._cpu.mem_read(address, count * np.dtype(dtype).itemsize), dtype)

    def call(self, function, *arguments):
        """Run a function of up to four whole numbers or pointers, and return its result."""
        for index, argument in enumerate(arguments):
            self._cpu.reg_write(arm_const.UC_ARM_REG_R0 + index, argument)
        self._cpu.reg_write(arm_const.UC_ARM_REG_SP, STACK.stop)
        self._cpu.reg_write(arm_const.UC_ARM_REG_LR, RETURN | 1)
        self._cpu.emu_start(self.program.symbols[function]["st_value"], RETURN)
        return self._cpu.reg_read(arm_const.UC_ARM_REG_R0)

    def profile(self, function, *arguments):
        """Make a call, and count the instructions in each function. Those that an IT skips count too."""
        visits = Counter()
        self._cpu.ctl_flush_tb()  # code that was translated earlier would not call the hook
        hook = self._cpu.hook_add(unicorn.UC_HOOK_BLOCK, lambda _, start, size, __: visits.update([(start, size)]))
        self.call(function, *arguments)
        self._cpu.hook_del(hook)
        counts = Counter()
        for (start, size), times in visits.items():
            counts[self.program.function_at(start)] += times * _instructions(self.read(start, size // 2, np.uint16))
        return counts

    @property
    def own_flash(self):
        """The bytes of the program that come from its own files, and not from a library."""
        own = {name for each in self.objects.values() for name in each.symbols.keys() - each.undefined}
        return sum(each["st_size"] for name, each in self.program.symbols.items() if name in own)

    @property
    def stack(self):
        """The most bytes of stack that any call has used."""
        return len(self._cpu.mem_read(STACK.start, len(STACK)).lstrip(PAINT))


def _instructions(halfwords):
    """How many Thumb instructions some code holds."""
    count = at = 0
    while at < len(halfwords):
        at += 2 if halfwords[at] >= 0xE800 else 1
        count += 1
    return count


def controller_files(code):
    return {f"{code.name}.h": code.header, f"{code.name}.c": code.source}


class Firmware(Board):
    """An export on a board, to be stepped as a `HostController` is."""

    def __init__(self, chip, code, flags):
        super().__init__(chip, controller_files(code), [f"{code.name}_init", f"{code.name}_step"], flags)
        self.code = code
        self._sizes = [sum(port.size for port in ports) for ports in (code.inputs, code.outputs)]
        self._state = self.allocate(code.state_bytes)
        self._inputs, self._outputs = (self.allocate(size * code.dtype.itemsize) for size in self._sizes)
        self.call(f"{code.name}_init", self._state)

    def step(self, inputs):
        self.write(self._inputs, np.asarray(inputs, self.code.dtype))
        if failed := self.call(f"{self.code.name}_step", self._state, self._inputs, self._outputs):
            raise RuntimeError(f"{self.code.blocks[failed - 1]} failed")
        return self.read(self._outputs, self._sizes[1], self.code.dtype)

    def profile_step(self):
        """The instructions of one more step with the last inputs, by function."""
        return self.profile(f"{self.code.name}_step", self._state, self._inputs, self._outputs)

    @property
    def ram(self):
        """Bytes for the state, the inputs and outputs, the C library's variables, and the stack so far."""
        return self._free - FREE + self.program.writable + self.stack
