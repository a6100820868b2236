"""Writes the folders beside this file. It needs PyTorch and transformers 5."""

import json
import tempfile
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModelForCausalLM

# The inner size makes gate_up_proj square, or down_proj, or neither.
MODELS = [
    ("mixtral", False, {"intermediate_size": 4}),
    ("mixtral", True, {"intermediate_size": 4}),
    ("minimax", True, {"intermediate_size": 8}),
    ("olmoe", True, {"intermediate_size": 5}),
    ("flex_olmo", False, {"intermediate_size": 5}),
    ("qwen3_moe", True, {"moe_intermediate_size": 3, "norm_topk_prob": True}),
]

torch.manual_seed(0)
for kind, fused, sizes in MODELS:
    config = AutoConfig.for_model(
        kind,
        hidden_size=8,
        num_hidden_layers=1,
        num_attention_heads=2,
        num_key_value_heads=2,
        num_experts_per_tok=2,
        initializer_range=0.5,
        **sizes,
    )
    config.num_experts = 3
    model = AutoModelForCausalLM.from_config(config, experts_implementation="eager").eval()
    folder = Path(__file__).parent / (f"{kind}-fused" if fused else kind)
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as saved:
        model.save_pretrained(saved, save_original_format=not fused)
        (folder / "config.json").write_text(Path(saved, "config.json").read_text())
        tensors = load_file(Path(saved, "model.safetensors"))
        block = {name: t for name, t in tensors.items() if ".mlp." in name or "_moe." in name}
        save_file(block, folder / "model.safetensors")
    x = torch.randn(1, 6, 8)
    y = model.model.layers[0].mlp(x)
    pairs = zip(x[0].tolist(), y[0].tolist())
    (folder / "tokens.json").write_text(
        "".join(json.dumps({"x": token, "expected": result}) + "\n" for token, result in pairs)
    )
