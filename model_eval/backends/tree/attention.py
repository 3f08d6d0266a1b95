"""How much a token attends to chosen earlier tokens, over what uniform attention would give.

    ratio = Σ attention to the chosen tokens / (visible chosen tokens / all visible tokens)

Only the rows of the watching tokens are computed, never a whole attention matrix. Where a sliding
window hides all the chosen tokens, the ratio is NaN.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import torch

from cotrial.batches import batched
from cotrial.model_eval.backends.tree.token_tree import TokenTree


class Watch(NamedTuple):
    node: int
    places: tuple[int, ...]  # In the node's own sequence.


class _Rows:
    """Watches padded to one length."""

    def __init__(
        self, tree: TokenTree, watches: list[Watch], rows: list[int], device: torch.device
    ) -> None:
        paths = [tree.path(watch.node) for watch in watches]
        width = max(map(len, paths))
        self.rows = torch.tensor(rows, device=device)
        self.keys = torch.tensor([p + p[:1] * (width - len(p)) for p in paths], device=device)
        last = torch.tensor([len(path) - 1 for path in paths], device=device)
        self.distances = last[:, None] - torch.arange(width, device=device)  # [watch, key]
        chosen = torch.zeros(len(watches), width, dtype=torch.bool)
        for row, watch in zip(chosen, watches, strict=True):
            row[list(watch.places)] = True
        self.chosen = chosen.to(device)


class AttentionReader:
    """Serves one forward pass, in which each layer calls `read` in turn."""

    def __init__(
        self, tree: TokenTree, rows: Mapping[Watch, int], max_keys: int, device: torch.device
    ) -> None:
        self._watches = sorted(rows, key=lambda watch: tree.depths[watch.node])
        lengths = ((watch, tree.depths[watch.node] + 1) for watch in self._watches)
        self._groups = [
            _Rows(tree, group, [rows[watch] for watch in group], device)
            for group, _ in batched(lengths, max_keys)
        ]
        self._layers: list[torch.Tensor] = []

    def read(
        self,
        queries: torch.Tensor,  # [token, heads, head size]
        keys: torch.Tensor,  # [node, key heads, head size]
        scores: Callable[[torch.Tensor, torch.Tensor], torch.Tensor],
        window: int | None,
    ) -> None:
        ratios = []
        for group in self._groups:
            q = queries[group.rows].unflatten(1, (keys.shape[1], -1))
            k = keys.index_select(0, group.keys.flatten()).unflatten(0, group.keys.shape)
            visible = (group.distances >= 0) & (group.distances < (window or torch.inf))
            raw = scores(q.float(), k.transpose(1, 2).float()).flatten(1, 2)  # [watch, heads, key]
            attention = raw.masked_fill(~visible[:, None], -torch.inf).softmax(-1)
            uniform = (group.chosen & visible).sum(-1) / visible.sum(-1)
            ratios.append((attention * group.chosen[:, None]).sum(-1) / uniform[:, None])
        self._layers.append(torch.cat(ratios))

    def ratios(self) -> dict[Watch, torch.Tensor]:
        """[layer, head] for each watch."""
        return dict(zip(self._watches, torch.stack(self._layers, dim=1).cpu(), strict=True))
