(func $act)
