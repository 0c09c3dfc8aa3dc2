"""The script that a worker's interpreter runs. It imports the package that it lies in, wherever that is."""

import os
import sys

if __name__ == "__main__":
    package = os.path.dirname(os.path.realpath(__file__))
    if package in sys.path:
        sys.path.remove(package)
    sys.path.append(os.path.dirname(package))

    from jobfan._worker import main

    main(*sys.argv[1:])
