import sys

from triway_launcher import main

sys.exit(main())
