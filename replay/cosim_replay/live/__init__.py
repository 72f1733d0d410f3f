"""A manager inside a running CoMeT or HotSniper: the host that the bridge starts."""
