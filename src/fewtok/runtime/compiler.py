"""Numba's compiler pipeline, less the work that our kernels do not need.

Numba optimises every function three times and turns it into machine code, and then does so again inside
each caller. Here a kernel is optimised once, with its subroutines.
"""

import copy
import functools
import gc
import operator
from typing import Any

from numba import types
from numba.core import codegen, compiler, ir, typed_passes, untyped_passes
from numba.core.compiler_machinery import FunctionPass, LoweringPass, register_pass
from numba.extending import intrinsic, models, register_model


class Pipeline(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        self.state.typingctx = _remembering(self.state.typingctx)
        self.state.targetctx = self.state.targetctx.subtarget(typing_context=self.state.typingctx)
        manager = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        manager.add_pass_after(_DirectMinMax, untyped_passes.InlineInlinables)
        manager.add_pass_after(_PrepareLowering, typed_passes.IRLegalization)
        manager.passes = [entry for entry in manager.passes if entry[0] not in _UNUSED_PASSES]
        manager.finalize()
        return [manager]

    def compile_extra(self, function: Any) -> Any:
        collects = gc.isenabled()
        gc.disable()  # the compiler makes millions of objects, and little garbage
        try:
            return super().compile_extra(function)
        finally:
            if collects:
                gc.enable()


# So a kernel has no `with`, `raise`, closure or comprehension, and its array expressions are not fused.
_UNUSED_PASSES = (
    untyped_passes.WithLifting,
    untyped_passes.InlineClosureLikes,
    untyped_passes.RewriteDynamicRaises,
    untyped_passes.MakeFunctionToJitFunction,
    untyped_passes.FindLiterallyCalls,
    untyped_passes.LiteralUnroll,
    untyped_passes.LiteralPropagationSubPipelinePass,
    typed_passes.NopythonRewrites,
    typed_passes.AnnotateTypes,
)


class _RememberingFunction(types.Function):
    """Numba tries every definition of an operator at each use of it, and again on each round of inference."""

    def __init__(self, templates: Any) -> None:
        super().__init__(templates)
        self._signatures: dict[tuple[Any, ...], Any] = {}

    def get_call_type(self, context: Any, arguments: Any, keywords: Any) -> Any:
        if keywords:
            return super().get_call_type(context, arguments, keywords)
        if (key := tuple(arguments)) not in self._signatures:
            self._signatures[key] = super().get_call_type(context, arguments, keywords)
        return self._signatures[key]


register_model(_RememberingFunction)(models.OpaqueModel)
_remembering_function = functools.cache(_RememberingFunction)


def _remembering(typing: Any) -> Any:
    """A copy of a typing context, so that other users of Numba are left alone."""

    def resolve_value_type(value: Any) -> Any:
        kind = typing.resolve_value_type(value)
        return _remembering_function(kind.templates) if type(kind) is types.Function else kind

    changed = copy.copy(typing)
    changed.resolve_value_type = resolve_value_type
    return changed


def _extreme(beats: Any) -> Any:
    """`min` or `max` of numbers. As in Python, the first wins a tie or a comparison with NaN."""

    def typed(typing: Any, *kinds: Any) -> Any:
        kind = types.unliteral(typing.unify_types(*kinds))

        def generate(context: Any, builder: Any, _: Any, packed: Any) -> Any:
            compare = context.get_function(beats, types.boolean(kind, kind))
            values = [
                context.cast(builder, builder.extract_value(packed[0], index), given, kind)
                for index, given in enumerate(kinds)
            ]
            return functools.reduce(lambda a, b: builder.select(compare(builder, (b, a)), b, a), values)

        return kind(types.StarArgTuple.from_types(kinds)), generate

    return intrinsic(typed)


_EXTREMES = {"min": _extreme(operator.lt), "max": _extreme(operator.gt)}


@register_pass(mutates_CFG=False, analysis_only=False)
class _DirectMinMax(FunctionPass):
    """Numba compiles a function of its own for each mix of types that `min` or `max` is given."""

    _name = "fewtok_direct_min_max"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            for statement in block.find_insts(ir.Assign):
                name = statement.value
                if isinstance(name, ir.Global) and (name.value is min or name.value is max):
                    name.value = _EXTREMES[name.value.__name__]
        return True


@register_pass(mutates_CFG=False, analysis_only=True)
class _PrepareLowering(LoweringPass):
    """Chooses whether references are counted, and how the code is optimised."""

    _name = "fewtok_prepare_lowering"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        # Numba asks LLVM for the size of each variable's type, by parsing a module.
        size_of = functools.cache(state.targetctx.get_abi_sizeof)
        state.targetctx = state.targetctx.subtarget(
            enable_nrt=not _only_borrows(state), get_abi_sizeof=size_of
        )
        kind = _SubroutineLibrary if state.flags.no_cpython_wrapper else _KernelLibrary
        state.library = kind(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        return False


def _only_borrows(state: Any) -> bool:
    """Whether every array is an argument or a view of one, so that no reference to it needs counting."""

    def is_counted(*kinds: Any) -> bool:
        return any(state.targetctx.data_model_manager[kind].contains_nrt_meminfo() for kind in kinds)

    for node, signature in state.calltypes.items():
        if signature is None or not is_counted(signature.return_type, *signature.args):
            continue
        if isinstance(node, ir.Expr) and node.op == "call":
            callee = state.typemap[node.func.name]
            function = getattr(callee, "typing_key", None)
            is_intrinsic = function is len or str(getattr(function, "__module__", "")).startswith("fewtok.")
            if not (is_intrinsic or isinstance(callee, types.Dispatcher)) or is_counted(
                signature.return_type
            ):
                return False
        elif (isinstance(node, ir.Expr) and node.op not in _VIEWING) or is_counted(*signature.args[1:]):
            return False
    others = [kind for kind in state.args if not isinstance(kind, types.Array | types.BaseTuple)]
    return not is_counted(state.return_type, *others)


_VIEWING = "getitem", "static_getitem", "getiter", "iternext", "exhaust_iter"


class _KernelLibrary(codegen.JITCodeLibrary):
    """Optimised in one run over the whole module."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if function.name.startswith("_ZN7cpython"):  # it only unpacks the arguments
                function.add_function_attribute("noinline")
                function.add_function_attribute("optnone")

    def _optimize_final_module(self) -> None:
        manager, builder = self._codegen._module_pass_manager()
        manager.run(self._final_module, builder)


class _SubroutineLibrary(_KernelLibrary):
    """Code that only ever runs as a part of a kernel."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    @property
    def codegen(self) -> Any:
        return self

    def set_env(self, *_: Any) -> None:
        """Numba would store a pointer in the machine code, of which there is none."""
