import sys

from edgeopt.bridge.command import main

sys.exit(main(sys.argv[1:]))
