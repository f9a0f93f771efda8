"""Trains a LoRA adapter: train.py WEIGHTS EXAMPLES.jsonl OUT_FOLDER STEPS BATCH

Prints the mean loss of each step on a line of its own.
"""

import json
import random
import sys

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer, get_linear_schedule_with_warmup


def encode(tokenizer, messages):
    """Gives the tokens of the whole exchange, and how many at its end are the answer."""

    def render(turns, **options):
        return tokenizer.apply_chat_template(turns, tokenize=False, enable_thinking=False, **options)

    prompt = render(messages[:-1], add_generation_prompt=True)
    answer = messages[-1]["content"]
    end_of_turn = render(messages).rpartition(answer)[2].rstrip("\n")
    asked, answered = tokenizer([prompt, answer + end_of_turn], add_special_tokens=False)["input_ids"]
    return asked + answered, len(answered)


def shuffled_forever(examples):
    while True:
        yield from random.sample(examples, len(examples))


def train(weights, examples_file, out_folder, steps, batch):
    random.seed(0)
    torch.manual_seed(0)
    device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    dtype = torch.float32 if device.type == "cpu" else torch.bfloat16
    tokenizer = AutoTokenizer.from_pretrained(weights)
    with open(examples_file, encoding="utf-8") as lines:
        examples = shuffled_forever([encode(tokenizer, json.loads(line)["messages"]) for line in lines])

    model = AutoModelForCausalLM.from_pretrained(weights, dtype=dtype, use_safetensors=True).to(device)
    is_large = model.num_parameters() > 1e9
    if is_large:
        model.gradient_checkpointing_enable({"use_reentrant": False})
    model = get_peft_model(model, LoraConfig(r=8, lora_alpha=16, target_modules="all-linear")).train()
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(trained, lr=2e-4 if is_large else 1e-3)
    schedule = get_linear_schedule_with_warmup(optimizer, max(steps // 10, 1), steps)

    for _ in range(steps):
        mean_loss = 0.0
        # One example at a time needs no padding, and logits for the answer alone.
        for _ in range(batch):
            tokens, answer_length = next(examples)
            ids = torch.tensor([tokens], device=device)
            logits = model(input_ids=ids[:, :-1], logits_to_keep=answer_length, use_cache=False).logits
            loss = torch.nn.functional.cross_entropy(logits[0].float(), ids[0, -answer_length:]) / batch
            loss.backward()
            mean_loss += loss.item()
        torch.nn.utils.clip_grad_norm_(trained, 1.0, error_if_nonfinite=True)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        print(mean_loss, flush=True)
    model.save_pretrained(out_folder)


if __name__ == "__main__":
    train(*sys.argv[1:4], *map(int, sys.argv[4:6]))
