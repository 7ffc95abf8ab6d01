;; Instantiation runs guest code too.
(func $act (loop $again (br $again)))
(start $act)
