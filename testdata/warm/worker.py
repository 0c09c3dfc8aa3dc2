"""A warm worker: jobfan run --warm -- python3 worker.py ::: some words"""
import json

def work(data, parameters):  # load a model above this line, once
    return data.upper() * parameters.get("times", 1)

with open(3, "rb") as requests, open(4, "w", buffering=1) as answers:
    answers.write('{"ready":true}\n')
    for request in map(json.loads, requests):
        try:
            answer = json.dumps({"id": request["id"], "result": work(request["data"], request["parameters"])})
        except Exception as error:
            answer = json.dumps({"id": request["id"], "error": repr(error)})
        answers.write(answer + "\n")
