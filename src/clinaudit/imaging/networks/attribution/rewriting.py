"""Changes to a traced network that keep its output and its gradients, and save time."""

from __future__ import annotations

import operator
from collections.abc import Iterator

from torch import fx, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from clinaudit.imaging.networks.attribution.kernels import ConvolutionReLU, TiledMaxPool
from clinaudit.imaging.networks.attribution.tracing import bypass, module_of, set_module


def simplify(traced: fx.GraphModule) -> nn.Module:
    """What helps on any device. Returns the affine layer that it takes off the front."""
    for node in list(traced.graph.nodes):
        if _is_plain(traced, node, nn.Identity):
            bypass(traced, node)
    _fold_batch_norm(traced)
    _pool_before_relu(traced)
    return _take_first_convolution(traced)


def for_gpu(traced: fx.GraphModule) -> None:
    for node in list(traced.graph.nodes):
        if _is_plain(traced, node, nn.ReLU):
            _fuse_into(traced, node)
        elif _is_plain(traced, node, nn.MaxPool2d):
            _tile(traced, node)


def _fuse_into(traced: fx.GraphModule, relu: fx.Node) -> None:
    """Merge the convolution, and the residual sum if there is one, that lead only to a ReLU."""
    chain, residual = relu.all_input_nodes, []
    if chain[0].target is operator.add and len(chain[0].all_input_nodes) == 2:
        convolution, *residual = chain[0].all_input_nodes
        chain.append(convolution)
    if _is_plain(traced, chain[-1], nn.Conv2d) and all(len(node.users) == 1 for node in chain):
        fused = ConvolutionReLU(module_of(traced, chain[-1]))
        set_module(traced, relu, fused, (*chain[-1].args, *residual))
        for node in chain:
            traced.graph.erase_node(node)


def _tile(traced: fx.GraphModule, node: fx.Node) -> None:
    pool, before, bias = module_of(traced, node), node.all_input_nodes[0], None
    if (pool.kernel_size, pool.stride, pool.padding, pool.ceil_mode) != (2, 2, 0, False):
        return
    if _is_plain(traced, before, nn.Conv2d) and len(before.users) == 1:
        convolution = module_of(traced, before)
        bias, convolution.bias = convolution.bias, None
    set_module(traced, node, TiledMaxPool(bias), node.args)


def _is_plain(traced: fx.GraphModule, node: object, kind: type) -> bool:
    """Whether a node calls exactly this kind of module, with no hook that could change it."""
    module = module_of(traced, node)
    hooks = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
    return type(module) is kind and not any(getattr(module, name) for name in hooks)


def _pairs(traced: fx.GraphModule, first: type, second: type) -> Iterator[tuple[fx.Node, fx.Node]]:
    """Calls of ``first`` whose output goes to a call of ``second`` and nowhere else."""
    for node in list(traced.graph.nodes):
        if _is_plain(traced, node, first) and len(node.users) == 1:
            (user,) = node.users
            if _is_plain(traced, user, second):
                yield node, user


def _fold_batch_norm(traced: fx.GraphModule) -> None:
    for convolution, norm in _pairs(traced, nn.Conv2d, nn.BatchNorm2d):
        if module_of(traced, norm).running_mean is not None:
            folded = fuse_conv_bn_eval(module_of(traced, convolution), module_of(traced, norm))
            set_module(traced, convolution, folded, convolution.args)
            bypass(traced, norm)


def _pool_before_relu(traced: fx.GraphModule) -> None:
    """The two commute, and after pooling the ReLU has a quarter of the values to visit."""
    for relu, pool in _pairs(traced, nn.ReLU, nn.MaxPool2d):
        if len(relu.all_input_nodes[0].users) == 1:
            set_module(traced, relu, module_of(traced, pool), relu.args)
            set_module(traced, pool, nn.ReLU(inplace=True), pool.args)


def _take_first_convolution(traced: fx.GraphModule) -> nn.Module:
    """Remove from the graph, and return, the convolution that alone receives the image."""
    users = list(next(iter(traced.graph.nodes)).users)
    if len(users) != 1 or not _is_plain(traced, users[0], nn.Conv2d):
        return nn.Identity()
    convolution = module_of(traced, users[0])
    for follower in (module_of(traced, node) for node in users[0].users):
        if getattr(follower, "inplace", False):
            follower.inplace = False
    bypass(traced, users[0])
    return convolution
