"""Readies a model for DeepLIFT and LRP, or refuses it.

Captum applies their rules through hooks on modules. A module that is called twice, or a
non-linear step that is no module of a known kind, would give a wrong map and no error.
"""

import operator
from typing import NoReturn

import torch
from captum.attr._utils.custom_modules import Addition_Module
from captum.attr._utils.lrp_rules import EpsilonRule
from torch import fx, nn
from torch.fx.proxy import TraceError

from clinaudit.errors import InputError, quoted
from clinaudit.imaging.networks.attribution import tracing

_WEIGHTED = (nn.Conv2d, nn.Linear, nn.BatchNorm2d, nn.BatchNorm1d)
_POOLS = (nn.AvgPool2d, nn.AdaptiveAvgPool2d, nn.MaxPool2d)
_IDLE = (nn.Identity, nn.Dropout, nn.Dropout2d)
_RESHAPING = ("flatten", "view", "reshape", "squeeze", "unsqueeze", "contiguous", "permute")
_FUNCTIONS = {*_RESHAPING, "size", "getattr", "getitem", "cat"}
_AVERAGES = {"mean", "sum", "avg_pool2d", "adaptive_avg_pool2d"}
_RESCALED = (nn.ReLU, nn.ELU, nn.LeakyReLU, nn.Sigmoid, nn.Tanh, nn.Softplus)


def for_deeplift(body: nn.Module) -> nn.Module:
    """A copy of the model in which Captum's rescale rule reaches every non-linear step."""
    traced = _traced(body, "DeepLIFT")
    functions = {*_FUNCTIONS, *_AVERAGES, "add", "sub"}
    _check(traced, "DeepLIFT", (*_WEIGHTED, *_POOLS, *_RESCALED, nn.Flatten), functions)
    return tracing.finish(traced)


def for_lrp(body: nn.Module) -> nn.Module:
    """The model up to its logits, with the ε rule at every layer and every residual sum."""
    traced = _traced(body, "LRP")
    for node in list(traced.graph.nodes):
        module = tracing.module_of(traced, node)
        if isinstance(module, nn.Flatten):
            node.op, node.target = "call_function", torch.flatten
            node.args = (*node.args, module.start_dim, module.end_dim)
        elif isinstance(module, nn.Sigmoid | nn.Softmax) and _is_last(node):
            tracing.bypass(traced, node)
        elif node.target in (operator.add, torch.add) and len(node.all_input_nodes) == 2:
            tracing.set_module(traced, node, Addition_Module(), node.args)
    _check(traced, "LRP", (*_WEIGHTED, *_POOLS, nn.ReLU, nn.Tanh, Addition_Module), _FUNCTIONS)
    return tracing.finish(traced)


def attach_epsilon_rules(body: nn.Module) -> None:
    """Give each layer LRP's ε rule. Captum takes the rules off again after each use."""
    for module in body.modules():
        if isinstance(module, (*_WEIGHTED, *_POOLS, Addition_Module)):
            module.rule = EpsilonRule()


def _is_last(node: fx.Node) -> bool:
    return all(user.op == "output" for user in node.users)


def _traced(body: nn.Module, method: str) -> fx.GraphModule:
    try:
        traced = tracing.trace(body)
    except TraceError:
        _refuse(method, f"the model ({type(body).__name__}), whose steps cannot be traced")
    for node in list(traced.graph.nodes):
        module = tracing.module_of(traced, node)
        if isinstance(module, _IDLE):
            tracing.bypass(traced, node)
        elif getattr(module, "inplace", False):
            module.inplace = False
    return traced


def _check(
    traced: fx.GraphModule, method: str, kinds: tuple[type, ...], functions: set[str]
) -> None:
    for node in traced.graph.nodes:
        module = tracing.module_of(traced, node)
        if module is not None and type(module) not in kinds:
            _refuse(method, f"the module {quoted(node.meta['place'])} ({type(module).__name__})")
        name = getattr(node.target, "__name__", node.target)
        if module is None and node.op.startswith("call") and name not in functions:
            owner = next(reversed(node.meta.get("nn_module_stack") or ["0"])).partition(".")[2]
            place = f"the module {quoted(owner)}" if owner else "the model's forward method"
            _refuse(method, f"the call of {quoted(name)} in {place}")


def _refuse(method: str, what: str) -> NoReturn:
    raise InputError(
        f"{method} has no rule for {what}. Use integrated-gradients, which needs no rules."
    )
