"""Log odds of Yes from batched transformers: python transformers_client.py MODEL PROMPTS.json DTYPE"""

import json
import sys
import time
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

BATCH = 16

name, file, dtype = sys.argv[1:]
tokenizer = AutoTokenizer.from_pretrained(name, padding_side="left")
model = AutoModelForCausalLM.from_pretrained(name, dtype=getattr(torch, dtype))
words = [tokenizer.decode([token]).strip().casefold() for token in range(len(tokenizer))]
yes, no = ([token for token, word in enumerate(words) if word == option] for option in ("yes", "no"))
chats = json.loads(Path(file).read_text(encoding="utf-8"))
start = time.monotonic()
texts = [tokenizer.apply_chat_template(chat, tokenize=False, add_generation_prompt=True) for chat in chats]
# Prompts of like length go together, so that little is spent on padding.
order, found = sorted(range(len(texts)), key=lambda at: len(texts[at])), {}
with torch.inference_mode():
    for first in range(0, len(order), BATCH):
        some = order[first : first + BATCH]
        batch = tokenizer(
            [texts[at] for at in some], return_tensors="pt", padding=True, add_special_tokens=False
        )
        positions = (batch.attention_mask.cumsum(1) - 1).clamp(min=0)
        logits = (
            model(**batch, position_ids=positions, logits_to_keep=1, use_cache=False).logits[:, -1].float()
        )
        found |= zip(some, (logits[:, yes].logsumexp(1) - logits[:, no].logsumexp(1)).tolist(), strict=True)
print(json.dumps({"seconds": time.monotonic() - start, "log_odds": [found[at] for at in range(len(texts))]}))
