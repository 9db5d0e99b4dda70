"""Who is audited: patients, labels, subgroups and features, the same for every command."""
