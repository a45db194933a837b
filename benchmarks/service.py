"""`brevox serve` over loopback: throughput, latency and memory, or enrolments under SIGKILL.

    python benchmarks/service.py SPEAKERS
    python benchmarks/service.py SPEAKERS --kills 50

SPEAKERS is a folder of speaker folders. Each speaker is enrolled from the first 30 s of one file,
and tested on 3 s cuts of another, as 16 kHz WAV. Half the claims are true.

Arrivals are Poisson and never wait for answers, and latency counts from when a request was due.
The client shares the cores, so it writes prepared bytes to kept-alive sockets.
"""

import argparse
import asyncio
import io
import itertools
import json
import sqlite3
import subprocess
import sys
import tempfile
import time
import wave
from collections import Counter
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil

from brevox import InputError, audio
from brevox.store import open_store

RATE = 16000
ENROL_SECONDS, TEST_SECONDS, CUTS = 30, 3, 8
BOUNDARY = "9d1c7e3b5a0f4826"
ENROLLING_CLIENTS = 8


def as_wav(samples):
    content = io.BytesIO()
    with wave.open(content, "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes((32767 * samples.clip(-1, 1)).astype("<i2").tobytes())
    return content.getvalue()


def read_voices(folder, count):
    """Each speaker's enrolment and test cuts, from the speaker's two largest files."""

    def opening(path, seconds):
        pieces = audio.read_spans(path, RATE, [audio.Span(0, seconds)])
        return np.concatenate([piece.samples for piece in pieces])

    voices = {}
    for speaker in sorted(path for path in folder.iterdir() if path.is_dir()):
        files = sorted(speaker.iterdir(), key=lambda path: -path.stat().st_size)
        if len(files) > 1 and len(voices) < count:
            with suppress(InputError):
                cuts = opening(files[1], CUTS * TEST_SECONDS).reshape(CUTS, -1)
                enrolment = as_wav(opening(files[0], ENROL_SECONDS))
                voices[speaker.name] = enrolment, [as_wav(cut) for cut in cuts]
    if len(voices) < 2:
        sys.exit(f"{folder} needs two speakers who each have two files of {ENROL_SECONDS} s")
    return voices


def request(route, **fields):
    body = b""
    for name, value in fields.items():
        filename = '; filename="a.wav"' if isinstance(value, bytes) else ""
        body += f'--{BOUNDARY}\r\nContent-Disposition: form-data; name="{name}"{filename}'.encode()
        body += b"\r\n\r\n" + (value if filename else value.encode()) + b"\r\n"
    body += f"--{BOUNDARY}--\r\n".encode()
    head = (
        f"POST /v1/{route} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n"
        f"Content-Type: multipart/form-data; boundary={BOUNDARY}\r\n\r\n"
    )
    return head.encode() + body


class Client:
    def __init__(self, port):
        self.port, self.idle = port, []

    async def send(self, content):
        # The service closes connections that have idled for 5 s.
        while self.idle and time.monotonic() - self.idle[0][0] > 2:
            self.idle.pop(0)[2].close()
        if self.idle:
            _, reader, writer = self.idle.pop()
        else:
            reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        writer.write(content)
        head = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
        self.idle.append((time.monotonic(), reader, writer))
        return int(head[9:12]), body


@contextmanager
def serving(work, workers):
    command = [sys.executable, "-m", "brevox", "serve", "--port", "0", "--store", work / "store"]
    command += ["--max-attempts", "1000000", *(["--workers", str(workers)] if workers else [])]
    with (
        (work / "log").open("ab") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True) as process,
    ):
        try:
            if not (line := process.stdout.readline()):
                sys.exit((work / "log").read_text())
            front = psutil.Process(process.pid)
            yield [front, *front.children()], Client(int(line.strip("/\n").rpartition(":")[2]))
        finally:
            process.terminate()


def cpu_seconds(processes):
    front, *workers = (sum(process.cpu_times()[:2]) for process in processes)
    return np.array([front, sum(workers), time.process_time()])


def megabytes(processes):
    return sum(process.memory_info().rss for process in processes) / 1e6


async def offer(client, requests, rate, count, rng, on_sent=lambda _: None):
    """Each request's status and latency."""
    results = []

    async def one(content, due):
        status, _ = await client.send(content)
        results.append((status, time.perf_counter() - due))

    gaps = rng.exponential(size=count)
    dues = time.perf_counter() + np.cumsum(gaps) / gaps.sum() * count / rate
    async with asyncio.TaskGroup() as tasks:
        for sent, due in enumerate(dues.tolist(), 1):
            await asyncio.sleep(due - time.perf_counter())
            tasks.create_task(one(requests[sent % len(requests)], due))
            on_sent(sent)
    return results


async def saturate(client, requests, count, at_once):
    waiting, results = iter(range(count)), []

    async def keep_sending():
        for index in waiting:
            start = time.perf_counter()
            status, _ = await client.send(requests[index % len(requests)])
            results.append((status, time.perf_counter() - start))

    await asyncio.gather(*(keep_sending() for _ in range(at_once)))
    return results


async def report(label, processes, work):
    cpu, start = cpu_seconds(processes), time.perf_counter()
    results = await work
    seconds = time.perf_counter() - start
    cpu = 1000 * (cpu_seconds(processes) - cpu) / len(results)
    answered = [latency for status, latency in results if status == 200]
    refused = dict(Counter(status for status, _ in results if status != 200))
    cells = [
        *(label, f"{len(results):,}", str(refused or 0), f"{len(answered) / seconds:.1f}"),
        *(f"{1000 * value:.0f}" for value in np.percentile(answered, [50, 99])),
        *(f"{value:.2f}" for value in cpu),
    ]
    print("|", " | ".join(cells), "|", flush=True)


async def load(voices, work, options, rng):
    with serving(work, options.workers) as (processes, client):
        requests, names = [], list(voices)
        for name, (enrolment, _) in voices.items():
            status, body = await client.send(request("speakers", name=name, audio=enrolment))
            assert status == 201, body
        for name, (_, cuts) in voices.items():
            for number, cut in enumerate(cuts):
                claim = (
                    str(rng.choice([one for one in names if one != name])) if number % 2 else name
                )
                requests.append(request("verify", speaker=claim, test=cut))
        rng.shuffle(requests)
        # Also the warm-up. A cut that is all pause would be refused, and cheaply.
        requests = [one for one in requests if (await client.send(one))[0] == 200]
        workers, rate, count = len(processes) - 1, options.rate, options.requests
        print(f"{len(voices)} speakers, {len(requests)} clips, {workers} workers\n")
        print("| Load | Requests | Refused | Answers/s | p50 ms | p99 ms |", end=" ")
        print("Front CPU ms | Worker CPU ms | Client CPU ms |\n|---|" + "--:|" * 8)
        memory = {}

        def sample(sent):
            if sent % max(1, count // 10) == 0:
                memory[sent] = megabytes(processes)

        half = offer(client, requests, rate / 2, count // 4, rng)
        await report(f"{rate / 2:g}/s", processes, half)
        await report(f"{rate:g}/s", processes, offer(client, requests, rate, count, rng, sample))
        most = saturate(client, requests, count // 5, 4 * workers)
        await report(f"{4 * workers} at once", processes, most)
        print(f"\nResident MB of all processes, by requests sent at {rate:g}/s:")
        print(", ".join(f"{sent:,}: {size:.1f}" for sent, size in memory.items()))


async def kill_while_enrolling(voices, work, options, rng):
    """Each name gets one recording, then another. Whatever got a 201 must be in the store."""
    pairs = [(cuts[0], cuts[1]) for _, cuts in voices.values()]
    numbers, acknowledged, cut_off, journals = itertools.count(), {}, 0, 0

    async def enrol(client, first_answer):
        with suppress(OSError, asyncio.IncompleteReadError):
            while True:
                number = next(numbers)
                for mode, cut in zip(("new", "add"), pairs[number % len(pairs)], strict=True):
                    fields = {"name": str(number), "audio": cut, "mode": mode, "force": "true"}
                    status, body = await client.send(request("speakers", **fields))
                    if status == 201:
                        acknowledged[str(number)] = json.loads(body)["recordings"]
                        first_answer.set()

    for _ in range(options.kills):
        with serving(work, options.workers) as (processes, client):
            first_answer = asyncio.Event()
            clients = [
                asyncio.create_task(enrol(client, first_answer)) for _ in range(ENROLLING_CLIENTS)
            ]
            await asyncio.wait_for(first_answer.wait(), 120)
            await asyncio.sleep(rng.uniform(0, 0.3))
            cut_off += sum(not task.done() for task in clients)
            # The workers go first: they hold the transactions, and would otherwise finish them.
            for process in reversed(processes):
                process.kill()
            await asyncio.gather(*clients)
        journals += (work / "store-journal").exists()

    store = open_store(work / "store")
    kept = {one.name: len(store.enrolment(one.name)) for one in store.speakers()}
    lost = sum(max(0, count - kept.get(name, 0)) for name, count in acknowledged.items())
    with closing(sqlite3.connect(work / "store")) as database:
        [(integrity,)] = database.execute("PRAGMA integrity_check")
    print(
        f"{options.kills} kills cut off {cut_off} requests, {journals} of the kills within a "
        f"transaction. Of {sum(acknowledged.values()):,} acknowledged recordings, {lost} were "
        f"lost. SQLite's integrity check: {integrity}."
    )
    if lost or integrity != "ok":
        sys.exit(1)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, metavar="SPEAKERS")
    parser.add_argument("--speakers", type=int, default=30, help="the most to enrol")
    parser.add_argument("--rate", type=float, default=100, help="requests a second at full load")
    parser.add_argument("--requests", type=int, default=10_000, help="at full load")
    parser.add_argument("--workers", type=int, help="by default the service's own choice")
    parser.add_argument("--kills", type=int, help="run the test of durability instead")
    parser.add_argument("--work", type=Path, help="a folder on the disk that is to hold the store")
    options = parser.parse_args()
    voices = read_voices(options.folder, options.speakers)
    run = kill_while_enrolling if options.kills else load
    with tempfile.TemporaryDirectory(dir=options.work) as work:
        asyncio.run(run(voices, Path(work), options, np.random.default_rng(0)))


if __name__ == "__main__":
    main()
