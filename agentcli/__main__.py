import sys

from agentcli.cli import main

sys.exit(main())
