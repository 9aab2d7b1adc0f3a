"""The brokers in the race, and how each is started and put under load."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
PEERS = HERE.parent
START_LIMIT = 180  # seconds

# On few cores a JVM's compiler would wait for minutes behind the load. The priority needs root.
QUICK_WARM_UP = {"JAVA_TOOL_OPTIONS": "-XX:CompileThresholdScaling=0.3 -XX:ThreadPriorityPolicy=1 -XX:CompilerThreadPriority=-10"}

Figures = dict[str, float]
Load = Callable[[str], Figures]  # runs the workload that the flags describe


class Broker(NamedTuple):
    script: str
    port: int
    nodes: int = 3  # that take clients
    env: tuple[tuple[str, str], ...] = ()
    says_ready: bool = True
    pid_file: str = ""  # set where the first node that accepts a connection is the queue's leader

    def addresses(self) -> str:
        return ",".join(f"127.0.0.1:{self.port + n}" for n in range(self.nodes))

    def inner_ports(self) -> range:
        return range(self.port + 10, self.port + 16)


class Entrant(NamedTuple):
    title: str
    broker: Broker
    client: tuple[str, ...]  # a scheme of the Go program's, or a name for "jars", a class and its further arguments
    warm_up: int = 1  # turns of about five seconds, after which its rates no longer rise on two cores

    def load_is_in_go(self) -> bool:
        return len(self.client) == 1


FERRY = Broker("ferry-cluster", 27000, says_ready=False, pid_file="{}.pid")
NATS = Broker("nats", 27200, says_ready=False)
KAFKA = Broker("kafka", 27400)
ENTRANTS = {
    "ferry": Entrant("ferry", FERRY, ("stomp",)),
    "kafka": Entrant("Kafka, share group", KAFKA, ("kafka", "Kafka", "share"), 20),
    "kafka-flush": Entrant("Kafka, share group, flushed", KAFKA, ("kafka", "Kafka", "flush"), 3),
    "kafka-groups": Entrant("Kafka, consumer group", KAFKA, ("kafka", "Kafka", "groups"), 4),
    "artemis": Entrant("Artemis, replicated pair", Broker("artemis", 27500, 1), ("artemis", "Artemis"), 7),
    "rabbitmq": Entrant("RabbitMQ, quorum queue", Broker("rabbitmq", 27100, pid_file="{}/pid"), ("amqp",)),
    "nats": Entrant("NATS JetStream, synced", NATS, ("nats",)),
    "nats-unsynced": Entrant("NATS JetStream, not synced", NATS._replace(port=27300, env=(("SYNC", "2m"),)), ("nats",)),
    "ferry-java": Entrant("ferry, Java client", FERRY, ("activemq", "Classic"), 2),
    "activemq": Entrant("ActiveMQ, one node", Broker("activemq6", 27600, 1), ("activemq", "Classic"), 4),
}


def older_ferry(binary: Path) -> Entrant:
    return Entrant("ferry, before", FERRY._replace(port=27700, env=(("FERRY", str(binary.resolve())),)), ("stomp",))


class Running(NamedTuple):
    broker: Broker
    data: Path
    session: int

    def processor_seconds(self) -> float:
        ticks = 0
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with contextlib.suppress(OSError):
                fields = stat.read_text().rpartition(")")[2].split()
                if int(fields[3]) == self.session:
                    ticks += int(fields[11]) + int(fields[12])
        return ticks / os.sysconf("SC_CLK_TCK")

    def kill_leader(self) -> None:
        for n in range(self.broker.nodes):
            with contextlib.suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", self.broker.port + n)):
                os.kill(int((self.data / self.broker.pid_file.format(n)).read_text()), signal.SIGKILL)
                return


@contextlib.contextmanager
def running(broker: Broker, delayed: bool) -> Iterator[Running]:
    env = os.environ | QUICK_WARM_UP | dict(broker.env) | {"VIA": "127.0.0.2" if delayed else "127.0.0.1"}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as data, tempfile.NamedTemporaryFile() as output:
        command = [str(PEERS / broker.script), data, str(broker.port)]
        process = subprocess.Popen(command, env=env, stdout=output, stderr=output, start_new_session=True)
        try:
            deadline = time.monotonic() + START_LIMIT
            while broker.says_ready and "ready" not in (said := Path(output.name).read_text()).splitlines():
                if process.poll() is not None or time.monotonic() > deadline:
                    raise SystemExit(f"{broker.script} did not start: {said}")
                time.sleep(0.2)
            yield Running(broker, Path(data), process.pid)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            time.sleep(0.5)  # for the ports to close


def build_programs(folder: Path) -> None:
    subprocess.run(["go", "build", "-o", folder, ".", "./delay"], cwd=HERE, check=True)


@contextlib.contextmanager
def load_on(entrant: Entrant, programs: Path) -> Iterator[Load]:
    def checked(output: str) -> Figures:
        figures: Figures = json.loads(output or "{}")
        if not figures.get("confirmed") or figures["lost"] or figures["damaged"]:
            raise SystemExit(f"{entrant.title} fails: {output}")
        return figures

    addresses = entrant.broker.addresses()
    if entrant.load_is_in_go():
        command = [str(programs / "yardstick"), "-url", f"{entrant.client[0]}://{addresses}"]
        yield lambda flags: checked(subprocess.run(command + flags.split(), stdout=subprocess.PIPE, text=True, check=False).stdout)
        return

    peer, name, *arguments = entrant.client
    jars = subprocess.check_output([PEERS / "jars", peer], text=True)
    if not (programs / f"{name}.class").exists():
        sources = [HERE / "java" / f"{source}.java" for source in ("Load", name)]
        subprocess.run(["javac", "-proc:none", "-cp", jars, "-sourcepath", HERE / "java", "-d", programs, *sources], check=True)
    options = ["-Xmx1g", "-XX:+UseParallelGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "-cp", f"{programs}:{jars}"]
    command = ["java", *options, "Load", name, addresses, *arguments]
    with subprocess.Popen(command, env=os.environ | QUICK_WARM_UP, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as java:

        def load(flags: str) -> Figures:
            assert java.stdin and java.stdout
            print(flags, file=java.stdin, flush=True)
            return checked(java.stdout.readline())

        try:
            yield load
        finally:
            java.kill()


@contextlib.contextmanager
def network(brokers: set[Broker], programs: Path) -> Iterator[Callable[[int], None]]:
    """Puts a delay between each broker's nodes, and yields the function that sets its milliseconds."""
    ports = [str(port) for broker in brokers for port in broker.inner_ports()]
    with subprocess.Popen([programs / "delay", *ports], stdin=subprocess.PIPE, text=True) as delay:
        yield lambda milliseconds: print(f"{milliseconds}ms", file=delay.stdin, flush=True)
