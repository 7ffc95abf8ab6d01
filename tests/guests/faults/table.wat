(table $table 0 funcref)
(func $act (drop (table.grow $table (ref.null func) (i32.const 0x10000000))))
