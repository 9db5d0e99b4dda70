"""Changes to a traced network that keep its output and its gradients, and save time."""

from collections.abc import Iterator

from torch import fx, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from clinaudit.imaging.networks.attribution.tracing import bypass, module_of, set_module


def simplify(traced: fx.GraphModule) -> nn.Module:
    """Rewrite the graph in place, and return the affine layer that is taken off its front."""
    for node in list(traced.graph.nodes):
        if _is_plain(traced, node, nn.Identity):
            bypass(traced, node)
    _fold_batch_norm(traced)
    _pool_before_relu(traced)
    return _take_first_convolution(traced)


def _is_plain(traced: fx.GraphModule, node: fx.Node, kind: type) -> bool:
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
