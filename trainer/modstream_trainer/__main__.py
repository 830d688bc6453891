"""For launchers, such as `accelerate launch -m modstream_trainer`."""

from modstream_trainer.cli import main

raise SystemExit(main())
