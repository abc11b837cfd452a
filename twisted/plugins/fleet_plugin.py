"""Makes `twistd fleet` known to twistd."""

from typing import Any

from twisted.application.service import IService, ServiceMaker


class _FleetMaker(ServiceMaker):
    """Puts the daemon together with the doors that lie above it."""

    def makeService(self, options: Any) -> IService:
        from fleet.bridge.service import Bridge
        from fleet.daemon.tap import makeService

        return makeService(options, [Bridge])


fleet = _FleetMaker("Fleet", "fleet.daemon.tap", "Runs Claude Code workers.", "fleet")
