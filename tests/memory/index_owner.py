"""A subprocess that locks and synchronizes the index in the data directory sys.argv[1] until stdin is closed."""

import sys
import threading
from pathlib import Path

from babyagi.journal import Journal
from babyagi.memory.local_index import LocalIndex

if __name__ == "__main__":
    data_directory = Path(sys.argv[1])
    index = LocalIndex(data_directory, Journal.open(data_directory).database)
    index.warm_up()
    threading.Thread(target=lambda: (sys.stdin.read(), index.stop(5))).start()
    index.run_sync_loop()
