"""A PyTorch model as a warm worker. It gives a text one score for each of four classes.

    jobfan run --warm --job-resources gpus=1 --input texts.txt -- python torch_worker.py
    jobfan serve --route classify -j 2 -- python torch_worker.py
"""
import json
import sys

import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"  # a slot sees only its own GPU


def load():
    torch.manual_seed(0)  # the weights are random; a trained model calls load_state_dict here
    model = torch.nn.Sequential(
        torch.nn.Embedding(256, 32),
        torch.nn.TransformerEncoderLayer(32, nhead=4, dim_feedforward=64, batch_first=True),
        torch.nn.Linear(32, 4),
    )
    sys.stderr.write(f"loaded the model on {DEVICE}\n")
    return model.to(DEVICE).eval()


@torch.inference_mode()
def predict(model, text, temperature=1.0):
    tokens = torch.tensor([list(text.encode())], device=DEVICE)
    return (model(tokens).mean(dim=1)[0] / temperature).softmax(dim=0).tolist()


def main():
    model = load()
    with open(3, "rb") as requests, open(4, "w", buffering=1) as answers:
        answers.write('{"ready":true}\n')
        for request in map(json.loads, requests):
            try:
                result = predict(model, request["data"], **request["parameters"])
                answer = json.dumps({"id": request["id"], "result": result}, allow_nan=False)
            except Exception as error:
                answer = json.dumps({"id": request["id"], "error": repr(error)})
            answers.write(answer + "\n")


if __name__ == "__main__":
    main()
