"""Looks like a JVM from outside, and prints each SIGQUIT that it gets.

    impostor.py LIBRARY THREADS [REPLY]

It maps an empty file as LIBRARY and has a thread for each name in THREADS, which has commas. With
REPLY it listens on an attach socket, and gives that answer to every request.
"""
import ctypes
import mmap
import os
import signal
import socket
import sys
import threading
from pathlib import Path

PR_SET_NAME = 15


def idle(name, named):
    ctypes.CDLL(None).prctl(PR_SET_NAME, name.encode())
    named.set()
    threading.Event().wait()


def main(library, threads, reply=None):
    signal.signal(signal.SIGQUIT, lambda *_: print("SIGQUIT", flush=True))
    Path(library).parent.mkdir(parents=True, exist_ok=True)
    Path(library).write_bytes(bytes(4096))
    with open(library, "rb") as file:
        mapping = mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_EXEC)
    for name in threads.split(","):
        named = threading.Event()
        threading.Thread(target=idle, args=(name, named), daemon=True).start()
        named.wait()
    with mapping, socket.socket(socket.AF_UNIX) as listener:
        if reply is not None:
            listener.bind(f"/tmp/.java_pid{os.getpid()}")
            listener.listen()
        print("ready", flush=True)
        while reply is None:
            signal.pause()
        while True:
            with listener.accept()[0] as client:
                if client.recv(4096):
                    client.sendall(reply.encode())


if __name__ == "__main__":
    main(*sys.argv[1:])
