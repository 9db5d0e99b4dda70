"""Rewrites a model as a graph in which every call has a module of its own."""

import copy
import warnings
from typing import Any

import torch
from torch import fx, nn
from torch.fx.node import Argument
from torch.fx.proxy import TraceError

_RELUS = (torch.relu, torch.relu_, nn.functional.relu, "relu", "relu_")
_MAX_OPAQUE = 8


class _Tracer(fx.Tracer):
    """Leaves whole the kinds of module that it has failed to see into."""

    def __init__(self, opaque: set[type]) -> None:
        super().__init__()
        self.opaque = opaque
        self.failed: type | None = None

    def is_leaf_module(self, m: nn.Module, module_qualified_name: str) -> bool:
        return type(m) in self.opaque or super().is_leaf_module(m, module_qualified_name)

    def call_module(self, m: nn.Module, *call: Any, **named: Any) -> object:
        try:
            return super().call_module(m, *call, **named)
        except Exception:
            self.failed = self.failed or type(m)
            raise


def trace(body: nn.Module) -> fx.GraphModule:
    """A graph over a copy of the model. Raises `TraceError` if its path depends on the data.

    A node's ``meta["place"]`` is the name of its module in the model.
    """
    # Inside a Sequential, the model's optional arguments keep their defaults.
    root = nn.Sequential(copy.deepcopy(body))
    opaque: set[type] = set()
    for _ in range(_MAX_OPAQUE):
        tracer = _Tracer(opaque)
        try:
            with warnings.catch_warnings(action="ignore"):
                traced = fx.GraphModule(root, tracer.trace(root))
        except Exception:
            if tracer.failed is None or tracer.failed in (type(body), *opaque):
                break
            opaque.add(tracer.failed)
        else:
            return _one_module_a_call(traced)
    raise TraceError


def _one_module_a_call(traced: fx.GraphModule) -> fx.GraphModule:
    seen = set()
    for node in traced.graph.nodes:
        module = module_of(traced, node)
        node.meta["place"] = node.name if module is None else node.target.removeprefix("0.")
        if module is not None and id(module) in seen:
            set_module(traced, node, copy.deepcopy(module), node.args)
        elif module is None and node.op.startswith("call") and node.target in _RELUS:
            in_place = node.kwargs.get("inplace", node.target in (torch.relu_, "relu_"))
            set_module(traced, node, nn.ReLU(in_place), node.args[:1])
        seen.add(id(module))
    traced.recompile()
    return traced


def module_of(traced: fx.GraphModule, node: fx.Node) -> Any:
    """The module that a node calls, or None. Callers know its class from the node."""
    return traced.get_submodule(str(node.target)) if node.op == "call_module" else None


def set_module(
    traced: fx.GraphModule, node: fx.Node, module: nn.Module, args: tuple[Argument, ...]
) -> None:
    """Turn a node into a call of ``module``."""
    traced.add_submodule(f"own_{node.name}", module.eval())
    node.op, node.target, node.args, node.kwargs = "call_module", f"own_{node.name}", args, {}


def bypass(traced: fx.GraphModule, node: fx.Node) -> None:
    """Remove a node, handing its input to whatever used its output."""
    node.replace_all_uses_with(node.all_input_nodes[0])
    traced.graph.erase_node(node)


def finish(traced: fx.GraphModule) -> fx.GraphModule:
    """The edited graph as a frozen module that can be called."""
    traced.delete_all_unused_submodules()
    traced.recompile()
    return traced.eval().requires_grad_(False)
