"""A dozen models, each with edits that change what it computes and refactors that do not.

A change is the text to find in the model's source and the text to put in its place, or several such pairs.
The labels are model-labelled, and were written before any result was seen.
"""
# ruff: noqa: E501

from typing import NamedTuple


class Model(NamedTuple):
    source: str  # Defines `case()`, which returns a module and its inputs.
    edits: dict[str, tuple[str, ...]]
    refactors: dict[str, tuple[str, ...]]


MORE_DRAWS = ("def case():", "def case():\n    torch.randn(7)")

MODELS = {
    "gated MLP": Model(
        """
class M(nn.Module):
    def __init__(self):
        super().__init__()
        self.gate = nn.Linear(16, 32)
        self.up = nn.Linear(16, 32)
        self.down = nn.Linear(32, 16)
        self.drop = nn.Dropout(0.1)
    def forward(self, x):
        return self.drop(self.down(F.gelu(self.gate(x)) * self.up(x)))
def case():
    return M(), torch.randn(2, 5, 16)
""",
        {
            "projections swapped": ("F.gelu(self.gate(x)) * self.up(x)", "F.gelu(self.up(x)) * self.gate(x)"),
            "tanh approximation": ("F.gelu(self.gate(x))", "F.gelu(self.gate(x), approximate='tanh')"),
            "dropout rate": ("Dropout(0.1)", "Dropout(0.2)"),
            "weight renamed": ("self.down", "self.out"),
            "bias removed": ("Linear(32, 16)", "Linear(32, 16, bias=False)"),
        },
        {
            "created in another order": (
                "self.gate = nn",
                "self.TMP = nn",
                "self.up = nn",
                "self.gate = nn",
                "self.TMP",
                "self.up",
            ),
            "gelu written out": (
                "F.gelu(self.gate(x))",
                "(lambda g: g * (1 + torch.erf(g / 2**0.5)) / 2)(self.gate(x))",
            ),
            "functional dropout": (
                "self.drop(self.down(F.gelu(self.gate(x)) * self.up(x)))",
                "F.dropout(self.down(self.up(x) * F.gelu(self.gate(x))), 0.1, self.training)",
            ),
            "time first inside": (
                "        return self.drop(",
                "        x = x.transpose(0, 1).contiguous()\n        return self.drop(",
                "self.up(x)))",
                "self.up(x))).transpose(0, 1)",
            ),
            "more random draws": MORE_DRAWS,
        },
    ),
    "attention": Model(
        """
class M(nn.Module):
    def __init__(self):
        super().__init__()
        self.qkv = nn.Linear(16, 48)
        self.out = nn.Linear(16, 16)
    def forward(self, x):
        q, k, v = self.qkv(x).view(2, 6, 3, 2, 8).permute(2, 0, 3, 1, 4)
        mask = torch.ones(6, 6, dtype=torch.bool, device=x.device).triu(1)
        weights = (q @ k.mT / 8**0.5).masked_fill(mask, -math.inf).softmax(-1)
        y = F.dropout(weights, 0.1, self.training) @ v
        return self.out(y.transpose(1, 2).flatten(2))
def case():
    return M(), torch.randn(2, 6, 16)
""",
        {
            "scaled by the width": ("8**0.5", "16**0.5"),
            "mask off by one": ("triu(1)", "triu(2)"),
            "keys and values swapped": ("q, k, v =", "q, v, k ="),
            "dropout in eval mode": ("0.1, self.training", "0.1"),
            "heads merged without transposing": ("y.transpose(1, 2).flatten(2)", "y.reshape(2, 6, 16)"),
        },
        {
            "fused": (
                "F.dropout(weights, 0.1, self.training) @ v",
                "F.scaled_dot_product_attention(q, k, v, dropout_p=0.1 * self.training, is_causal=True)",
            ),
            "queries scaled first": ("(q @ k.mT / 8**0.5)", "((q * 8**-0.5) @ k.mT)"),
            "einsum": ("q @ k.mT", "torch.einsum('bhid,bhjd->bhij', q, k)"),
            "mask kept in an unsaved buffer": (
                "        self.out = ",
                "        self.register_buffer('mask', torch.ones(6, 6, dtype=torch.bool).triu(1), persistent=False)\n        self.out = ",
                "masked_fill(mask",
                "masked_fill(self.mask",
            ),
            "finite mask": ("-math.inf", "torch.finfo(q.dtype).min"),
        },
    ),
    "RMS norm": Model(
        """
class M(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(16))
    def forward(self, x):
        return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6) * self.weight
def case():
    return M(), torch.randn(4, 16)
""",
        {
            "epsilon": ("1e-6", "1e-5"),
            "mean subtracted": (
                "        return x *",
                "        x = x - x.mean(-1, keepdim=True)\n        return x *",
            ),
            "weight squared": ("* self.weight", "* self.weight**2"),
            "statistic detached": ("x.pow(2)", "x.detach().pow(2)"),
        },
        {
            "built in": (
                "x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6) * self.weight",
                "F.rms_norm(x, (16,), self.weight, 1e-6)",
            ),
            "divided by a root": ("* torch.rsqrt(", "/ torch.sqrt("),
            "by the vector norm": (
                "x.pow(2).mean(-1, keepdim=True)",
                "x.norm(dim=-1, keepdim=True).square() / 16",
            ),
            "filled with ones": ("torch.ones(16)", "torch.randn(16).fill_(1)"),
        },
    ),
    "low-rank adapter": Model(
        """
class M(nn.Module):
    def __init__(self):
        super().__init__()
        self.base = nn.Linear(16, 16).requires_grad_(False)
        self.a = nn.Parameter(torch.randn(4, 16) * 0.1)
        self.b = nn.Parameter(torch.zeros(16, 4))
    def forward(self, x):
        return self.base(x) + 2 * (x @ self.a.T) @ self.b.T
def case():
    return M(), torch.randn(3, 16)
""",
        {
            "scale quadrupled": ("+ 2 *", "+ 8 *"),
            "base no longer frozen": (".requires_grad_(False)", ""),
            "second factor starts random": ("torch.zeros(16, 4)", "torch.randn(16, 4) * 0.01"),
            "first factor starts larger": ("* 0.1", "* 0.15"),
        },
        {
            "weights merged": (
                "self.base(x) + 2 * (x @ self.a.T) @ self.b.T",
                "F.linear(x, self.base.weight + 2 * self.b @ self.a, self.base.bias)",
            ),
            "addmm": (
                "self.base(x) + 2 * (x @ self.a.T) @ self.b.T",
                "torch.addmm(self.base(x), x @ self.a.T, self.b.T, alpha=2)",
            ),
            "initialised in place": (
                "torch.randn(4, 16) * 0.1",
                "nn.init.normal_(torch.rand(4, 16), std=0.1)",
            ),
            "more random draws": MORE_DRAWS,
        },
    ),
    "convolution block": Model(
        """
class M(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(4, 4, 3, padding=1, bias=False)
        self.norm = nn.BatchNorm2d(4)
    def forward(self, x):
        return F.relu(self.norm(self.conv(x)) + x)
def case():
    return M(), torch.randn(2, 4, 6, 6)
""",
        {
            "momentum": ("BatchNorm2d(4)", "BatchNorm2d(4, momentum=0.01)"),
            "padding mode": ("padding=1", "padding=1, padding_mode='replicate'"),
            "residual after the activation": ("self.conv(x)) + x)", "self.conv(x))) + x"),
            "no running statistics": ("BatchNorm2d(4)", "BatchNorm2d(4, track_running_stats=False)"),
        },
        {
            "channels last": ("self.conv(x)", "self.conv(x.contiguous(memory_format=torch.channels_last))"),
            "padded by hand": (" padding=1,", "", "self.conv(x)", "self.conv(F.pad(x, (1, 1, 1, 1)))"),
            "clamp": ("F.relu(self.norm(self.conv(x)) + x)", "(x + self.norm(self.conv(x))).clamp(min=0)"),
            "more random draws": MORE_DRAWS,
        },
    ),
    "language model": Model(
        """
class M(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(50, 16)
        self.mix = nn.Linear(16, 16)
        self.head = nn.Linear(16, 50, bias=False)
        self.head.weight = self.embed.weight
    def forward(self, tokens):
        logits = self.head(self.mix(self.embed(tokens) * 4).tanh())
        return F.cross_entropy(logits[:, :-1].flatten(0, 1), tokens[:, 1:].flatten())
def case():
    return M(), torch.randint(50, (2, 9))
""",
        {
            "untied": ("        self.head.weight = self.embed.weight\n", ""),
            "labels not shifted": ("tokens[:, 1:]", "tokens[:, :-1]"),
            "label smoothing": (".flatten())", ".flatten(), label_smoothing=0.01)"),
            "embedding not scaled": (" * 4", ""),
        },
        {
            "loss in two steps": ("F.cross_entropy(logits", "F.nll_loss(logits.log_softmax(-1)"),
            "head registered first": (
                "        self.embed = ",
                "        self.head = nn.Identity()\n        self.embed = ",
            ),
            "indexing": ("self.embed(tokens)", "self.embed.weight[tokens]"),
            "more random draws": MORE_DRAWS,
        },
    ),
    "rotary embedding": Model(
        """
class M(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("rates", 10000.0 ** (-torch.arange(0, 16, 2) / 16), persistent=False)
    def forward(self, x, positions):
        angles = positions[:, None] * self.rates
        a, b = x.chunk(2, -1)
        return torch.cat([a * angles.cos() - b * angles.sin(), b * angles.cos() + a * angles.sin()], -1)
def case():
    return M(), (torch.randn(2, 7, 16), torch.arange(7))
""",
        {
            "base": ("10000.0", "500000.0"),
            "interleaved": ("x.chunk(2, -1)", "x[..., ::2], x[..., 1::2]"),
            "positions from one": ("positions[:, None]", "(positions[:, None] + 1)"),
            "turned the other way": ("* self.rates", "* -self.rates"),
        },
        {
            "rates through exp": (
                "10000.0 ** (-torch.arange(0, 16, 2) / 16)",
                "torch.exp(-math.log(1e4) * torch.arange(8) / 8)",
            ),
            "unsaved buffer renamed": ("rates", "inverse_frequencies"),
            "complex numbers": (
                "        return torch.cat([a *",
                "        z = torch.complex(a, b) * torch.polar(torch.ones_like(angles), angles)\n        return torch.cat([z.real, z.imag], -1)\n        return torch.cat([a *",
            ),
            "outer": ("positions[:, None] * self.rates", "torch.outer(positions.to(x.dtype), self.rates)"),
        },
    ),
    "recurrent cell": Model(
        """
class M(nn.Module):
    def __init__(self):
        super().__init__()
        self.gates = nn.Linear(8, 16)
        self.state = nn.Linear(8, 8, bias=False)
    def forward(self, x):
        h, outputs = torch.zeros_like(x[:, 0]), []
        for t in range(x.shape[1]):
            z, c = self.gates(x[:, t]).chunk(2, -1)
            z = z.sigmoid()
            h = z * h + (1 - z) * (c + self.state(h)).tanh()
            outputs.append(h)
        return torch.stack(outputs, 1)
def case():
    return M(), torch.randn(2, 6, 8)
""",
        {
            "gate inverted": ("z = z.sigmoid()", "z = 1 - z.sigmoid()"),
            "gradient cut between steps": ("self.state(h)", "self.state(h.detach())"),
            "forget bias": ("z.sigmoid()", "(z + 1).sigmoid()"),
            "state clipped": (
                "            z = z.sigmoid()",
                "            z, c = z.sigmoid(), c.clamp(-5, 5)",
            ),
        },
        {
            "lerp": (
                "z * h + (1 - z) * (c + self.state(h)).tanh()",
                "torch.lerp((c + self.state(h)).tanh(), h, z)",
            ),
            "gates for all steps at once": ("self.gates(x[:, t])", "self.gates(x)[:, t]"),
            "sigmoid through tanh": ("z.sigmoid()", "(1 + (z / 2).tanh()) / 2"),
            "more random draws": MORE_DRAWS,
        },
    ),
    "mixture of experts": Model(
        """
class M(nn.Module):
    def __init__(self):
        super().__init__()
        self.router = nn.Linear(8, 4, bias=False)
        self.experts = nn.ModuleList(nn.Linear(8, 8) for _ in range(4))
    def forward(self, x):
        chances = self.router(x).softmax(-1)
        top, chosen = chances.topk(2, -1)
        gates = torch.zeros_like(chances).scatter(-1, chosen, top / top.sum(-1, keepdim=True))
        y = sum(gates[:, i, None] * expert(x) for i, expert in enumerate(self.experts))
        return y, 0.01 * chances.mean(0).square().sum()
def case():
    return M(), torch.randn(12, 8)
""",
        {
            "gates not normalised": (" / top.sum(-1, keepdim=True)", ""),
            "three experts": ("topk(2", "topk(3"),
            "weight of the balance loss": ("0.01", "0.011"),
            "balance loss detached": ("chances.mean(0)", "chances.detach().mean(0)"),
        },
        {
            "softmax of the top logits": (
                "top / top.sum(-1, keepdim=True)",
                "self.router(x).gather(-1, chosen).softmax(-1)",
            ),
            "experts stacked": (
                "sum(gates[:, i, None] * expert(x) for i, expert in enumerate(self.experts))",
                "torch.einsum('ne,end->nd', gates, torch.stack([each(x) for each in self.experts]))",
            ),
            "sorted": ("chances.topk(2, -1)", "(each[:, :2] for each in chances.sort(-1, descending=True))"),
            "more random draws": MORE_DRAWS,
        },
    ),
    "encoder layer": Model(
        """
class M(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.TransformerEncoderLayer(16, 2, 32, dropout=0.1, batch_first=True)
    def forward(self, x, padding):
        return self.layer(x, src_key_padding_mask=padding)
def case():
    return M(), (torch.randn(2, 5, 16), torch.arange(5) >= torch.tensor([[5], [3]]))
""",
        {
            "norm first": ("batch_first=True", "batch_first=True, norm_first=True"),
            "four heads": ("16, 2, 32", "16, 4, 32"),
            "padding ignored": (", src_key_padding_mask=padding", ""),
            "epsilon": ("batch_first=True", "batch_first=True, layer_norm_eps=1e-6"),
        },
        {
            "checkpointed": (
                "self.layer(x, src_key_padding_mask=padding)",
                "torch.utils.checkpoint.checkpoint(self.layer, x, None, padding, use_reentrant=False)",
            ),
            "time first": (
                ", batch_first=True",
                "",
                "self.layer(x, src_key_padding_mask=padding)",
                "self.layer(x.transpose(0, 1), src_key_padding_mask=padding).transpose(0, 1)",
            ),
            "additive mask": (
                "mask=padding",
                "mask=torch.zeros_like(x[..., 0]).masked_fill(padding, -math.inf)",
            ),
            "one sample at a time": (
                "self.layer(x, src_key_padding_mask=padding)",
                "torch.cat([self.layer(a[None], src_key_padding_mask=b[None]) for a, b in zip(x, padding)])",
            ),
            "more random draws": MORE_DRAWS,
        },
    ),
    "variational encoder": Model(
        """
class M(nn.Module):
    def __init__(self):
        super().__init__()
        self.mean = nn.Linear(12, 4)
        self.log_variance = nn.Linear(12, 4)
    def forward(self, x):
        mean, log_variance = self.mean(x), self.log_variance(x)
        z = mean + (log_variance / 2).exp() * torch.randn_like(mean) if self.training else mean
        return {"z": z, "kl": (mean**2 + log_variance.exp() - 1 - log_variance).sum(-1).mean() / 2}
def case():
    return M(), torch.rand(5, 12)
""",
        {
            "variance for the deviation": ("(log_variance / 2).exp()", "log_variance.exp()"),
            "mean over the latents": (".sum(-1).mean()", ".mean()"),
            "sampled in eval mode": (" if self.training else mean", ""),
            "log-variance clamped": ("self.log_variance(x)", "self.log_variance(x).clamp(-2, 2)"),
        },
        {
            "distribution": (
                "mean + (log_variance / 2).exp() * torch.randn_like(mean)",
                "torch.distributions.Normal(mean, log_variance.exp().sqrt()).rsample()",
            ),
            "expm1": ("log_variance.exp() - 1", "log_variance.expm1()"),
            "outputs in another order": ('{"z": z, ', "{", "/ 2}", '/ 2, "z": z}'),
            "more random draws": MORE_DRAWS,
        },
    ),
    "graph convolution": Model(
        """
class M(nn.Module):
    def __init__(self):
        super().__init__()
        self.own = nn.Linear(6, 6)
        self.message = nn.Linear(6, 6, bias=False)
    def forward(self, x, edges):
        source, target = edges
        total = torch.zeros_like(x).index_add(0, target, self.message(x)[source])
        degree = torch.bincount(target, minlength=len(x)).clamp(min=1)
        return F.leaky_relu(self.own(x) + total / degree[:, None], 0.2)
def case():
    return M(), (torch.randn(8, 6), torch.randint(8, (2, 20)))
""",
        {
            "edges reversed": ("source, target = edges", "target, source = edges"),
            "sum for the mean": (" / degree[:, None]", ""),
            "negative slope": ("0.2)", "0.01)"),
            "degree counts a self-loop": (".clamp(min=1)", " + 1"),
        },
        {
            "gathered first": ("self.message(x)[source]", "self.message(x[source])"),
            "dense adjacency": (
                "torch.zeros_like(x).index_add(0, target, self.message(x)[source])",
                "F.one_hot(target, 8).T.to(x.dtype) @ self.message(x)[source]",
            ),
            "edges in another order": ("= edges", "= edges.flip(1)"),
            "more random draws": MORE_DRAWS,
        },
    ),
}
