"""A correct language model with tied embeddings, a padding row, keyword inputs and ignored labels."""

import torch

EXPECT = {"verdict": "pass"}


class Tied(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = torch.nn.Embedding(9, 4, padding_idx=0)
        self.layer = torch.nn.TransformerEncoderLayer(4, 2, 8, batch_first=True)
        self.head = torch.nn.Linear(4, 9, bias=False)
        self.head.weight = self.embed.weight

    def forward(self, ids, *, labels):
        logits = self.head(self.layer(self.embed(ids), src_key_padding_mask=ids == 0))
        return torch.nn.functional.cross_entropy(logits.transpose(1, 2), labels, ignore_index=0)


def case():
    ids = torch.randint(1, 9, (2, 5))
    ids[0, 3:] = 0
    return Tied(), (ids,), {"labels": ids.roll(1, 1)}
