import threading
from contextlib import contextmanager

from recsys_spark.serving.live import LiveModel
from recsys_spark.serving.server import address_of, create_server, listen


@contextmanager
def serving(folder, only=None, access_log=False):
    """A real server on a free loopback port. Yields its address."""
    live = LiveModel(folder, only)
    server = create_server(live, access_log)
    with listen("127.0.0.1", 0) as listener, live.following():
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield address_of(listener)
        finally:
            server.should_exit = True
            thread.join()
