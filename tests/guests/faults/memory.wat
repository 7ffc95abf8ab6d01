(func $act (loop $again (br_if $again (i32.ge_s (memory.grow (i32.const 1024)) (i32.const 0)))))
