"""What Sniper and its forks HotSniper and CoMeT write. Start at `folder.read_recording`."""
