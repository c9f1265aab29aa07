@rem npm scripts start with "exec" so that signals reach Node and not a shell. Windows has no such command.
@%*
