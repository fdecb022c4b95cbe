{flows: []},
