"""The protocol-weighted loss, for users' own PyTorch networks."""

from clinaudit.errors import InputError, require_extra
from clinaudit.learning.alpha import checked_alpha

require_extra("torch", "ProtocolLoss")

import torch  # noqa: E402
from torch.nn import functional  # noqa: E402


class ProtocolLoss(torch.nn.Module):
    """Cross-entropy with extra weight on the patients whom the protocol gets right.

    The loss is mean(w · cross-entropy), where w is 1 + `alpha` if the protocol gives the
    true label and 1 otherwise (Sirocchi et al. 2024). It is divided by the number of rows,
    not by the sum of the weights. At `alpha=0` it is plain cross-entropy.

    Call it as `loss(logits, target, protocol_right)`; `forward` describes the three.

    Parameters
    ----------
    alpha : float, default 1.5
        The extra weight, 0 or more.

    Examples
    --------
    >>> loss = ProtocolLoss(alpha=1.5)
    >>> right = torch.tensor([True, False])
    >>> round(loss(torch.zeros(2), torch.tensor([1, 0]), right).item(), 3)  # 3.5 × ln 2 / 2
    1.213
    """

    def __init__(self, alpha: float = 1.5) -> None:
        super().__init__()
        self.alpha = checked_alpha(alpha)

    def forward(
        self,
        logits: torch.Tensor,
        target: torch.Tensor,
        protocol_right: torch.Tensor,
        sample_weight: torch.Tensor | None = None,
    ) -> torch.Tensor:
        """The mean weighted loss of a batch.

        Parameters
        ----------
        logits : tensor of shape (n,) or (n, 1) for a sigmoid, or (n, classes) for a softmax
            The scores from before the sigmoid or softmax.
        target : tensor of shape (n,)
            Class indices, from 0.
        protocol_right : boolean tensor of shape (n,)
            Whether the protocol gives each row's true label, as the function of that name says.
        sample_weight : tensor of shape (n,), optional
            Multiplies the protocol's weights; for instance, from `censoring_weights`.

        Returns
        -------
        tensor
            One number, to call `backward` on.
        """
        n = len(logits)
        if logits.ndim > 2 or {target.shape, protocol_right.shape} - {(n,), (n, 1)}:
            raise InputError(
                "ProtocolLoss takes logits of shape (n,) or (n, classes), and target and "
                f"protocol_right of shape (n,); got {tuple(logits.shape)}, "
                f"{tuple(target.shape)} and {tuple(protocol_right.shape)}."
            )
        if protocol_right.dtype != torch.bool:
            raise InputError(
                "protocol_right must be booleans that say whether the protocol gives the true "
                f"label, not the protocol's outcomes; got {protocol_right.dtype}."
            )
        target = target.reshape(n)
        if logits.numel() == n:
            losses = functional.binary_cross_entropy_with_logits(
                logits.reshape(n), target.to(logits.dtype), reduction="none"
            )
        else:
            losses = functional.cross_entropy(logits, target.long(), reduction="none")
        if sample_weight is not None:
            if sample_weight.shape not in ((n,), (n, 1)):
                shape = tuple(sample_weight.shape)
                raise InputError(f"sample_weight must have the shape ({n},); got {shape}.")
            losses = losses * sample_weight.reshape(n).to(losses.dtype)
        return (losses * (1 + self.alpha * protocol_right.reshape(n).to(losses.dtype))).mean()

    def extra_repr(self) -> str:
        """The setting that PyTorch prints with the module."""
        return f"alpha={self.alpha:g}"
