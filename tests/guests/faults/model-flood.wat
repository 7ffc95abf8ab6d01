(func $act (loop $again (call $consult) (br $again)))
