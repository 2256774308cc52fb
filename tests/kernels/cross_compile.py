"""A pytest plug-in: each kernel that the tests compile must also compile for a CPU that may not be here."""

import re

import llvmlite.binding as llvm
import pytest

from fastaeg.kernels import target
from fastaeg.kernels.cache import KernelCache

# By vector width: the triple, the CPU, and a register name that shows real vector code.
OTHER = {
    16: ("aarch64-unknown-linux-gnu", "cortex-a72", r"\bv\d+\.(4s|2d)"),
    32: ("x86_64-unknown-linux-gnu", "haswell", r"%ymm"),
    64: ("x86_64-unknown-linux-gnu", "skylake-avx512", r"%zmm"),
}


@pytest.fixture(scope="session", autouse=True)
def cross_compile():
    triple, cpu, register = OTHER[target.VECTOR_BYTES]
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    machine, listings = llvm.Target.from_triple(triple).create_target_machine(cpu, opt=1), []

    def compile_elsewhere(_, __, result):
        source = result.library.get_llvm_str()
        assert "llvm.x86" not in source
        module = llvm.parse_assembly(source)
        module.triple, module.data_layout = triple, str(machine.target_data)
        listings.append(machine.emit_assembly(module))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(KernelCache, "load_overload", lambda *_: None)
        patch.setattr(KernelCache, "save_overload", compile_elsewhere)
        yield
    assert sum(bool(re.search(register, listing)) for listing in listings) > 0.8 * len(listings) > 0
