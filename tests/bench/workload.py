"""JSON and regular-expression work without end. At SIGUSR1 it prints the rounds that it has done."""
import json
import re
import signal
import sys

document = {f"key{i}": {"id": i, "tags": [f"tag{j}" for j in range(8)], "score": i / 7} for i in range(200)}
rounds = 0
signal.signal(signal.SIGUSR1, lambda *_: print(rounds, flush=True))
print("ready", flush=True)
while True:
    text = json.dumps(document)
    words = sorted(set(re.findall(r"[a-z]+\d+", text)))
    if sum(len(value["tags"]) for value in json.loads(text).values()) + len(words) == 0:
        sys.exit(1)
    rounds += 1
