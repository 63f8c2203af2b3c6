# Notes what a load depends on: files, module names, commands, the host and the time. inputs.py reads these
# notes.

proc note_file {kind path} {
    if {[string match ~?* $path] && ![string match ~/* $path]} { return [note varies "it looks at $path"] }
    note $kind [file join [pwd] $path]
}

proc note_write {path} {
    note_file [expr {[file exists $path] ? "writes" : "creates"}] $path
}

proc varies {why args} { note varies $why }

proc asks_for_the_host {args} { note host }

# Returns the procedure of the module system that called the traced command.
proc caller {} {
    if {[info level] < 3} return
    return [lindex [info level -2] 0]
}

proc on_source {command args} {
    set path [lindex $command end]
    # Lmod's translator sources the modulefile itself.
    if {$path in [list $::modproof::program [lindex $::argv end]]} return
    note_file reads $path
    note_file includes $path
}

proc on_cd {command args} { note_file tests [lindex $command 1] }

proc on_open {command args} {
    lassign $command _ path mode
    if {[string index $path 0] eq "|"} { return [varies "it opens a pipe to a command"] }
    if {![regexp {^[wa]b?$|WRONLY} $mode]} { note_file reads $path }
    if {[regexp {^[wa]|\+|WR} $mode]} { note_write $path }
}

proc on_file {command args} {
    lassign $command _ action path
    switch -- $action {
        join - dirname - tail - extension - rootname - split - nativename - pathtype - separator - channels {}
        exists - isfile - isdirectory - readable - writable - executable - type - readlink - normalize {
            note_file tests $path
        }
        size - mtime - owned - stat - lstat - attributes { note_file stats $path }
        mkdir { foreach path [lrange $command 2 end] { note_write $path } }
        default { varies "it calls file $action" }
    }
}

proc note_command {command variables} {
    note runs tcl "[list cd [pwd]]; $command" {*}$variables
}

proc on_glob {interpreter command args} {
    # Ignore the module system's own listing of folders. modproof walks the trees itself, and knows what has
    # changed.
    if {$interpreter ne {} || ![string match *getFilesInDirectory [caller]]} { note_command $command {} }
}

proc on_exec {command args} {
    set line [join [lrange $command 1 end]]
    # Neither the terminal's size nor a line in the system log changes a load.
    if {[regexp {^(/\S+/)?stty( [^|]*)?$} $line]} return
    if {[regexp {^((?:/usr)?/bin/)?logger( [^|]*)?$} $line] && [auto_execok [lindex $command 1]] ne {}} {
        return [note_file tests [lindex [auto_execok [lindex $command 1]] 0]]
    }
    if {[llength $args] > 1} { return [note ended [expr {[lindex $args 0] ? "badly" : "well"}]] }
    set variables {}
    foreach {name value} [array get ::env] { lappend variables $name=$value }
    note_command $command $variables
    if {![regexp {^(/\S+/)?id -G} $line]} { note personal }
}

proc on_uname {command args} {
    if {[lindex $command 1] in {nodename domain}} asks_for_the_host
}

proc on_clock {interpreter args} {
    # The module system itself reads the clock for dates in rc files. dates_passed in modulefile.py covers
    # those.
    if {$interpreter ne {} || ![string match -nocase *ClockSeconds [caller]]} { varies "it asks for the time" }
}

# Notes a variable that a modulefile reads. The module system also reads the variables of a modulefile's
# interpreter, but from other procedures.
proc on_variable {array name args} {
    if {[caller] eq "execute-modulefile" && $name ne {}} { note_variable $name }
}

proc note_variable {name} {
    if {$name eq "HOSTNAME"} asks_for_the_host
    set value {}
    catch {set value $::env($name)}
    note_for_a_load variable $name $value
}

proc on_getenv {command args} {
    note_variable [lindex [lsearch -all -inline -not [lrange $command 1 end] --*] 0]
}

proc on_user {args} {
    if {[caller] eq "execute-modulefile"} { note_for_a_load personal }
}

proc watch_inputs {interpreter} {
    foreach name {source cd open file} { follow $interpreter $name enter on_$name }
    follow $interpreter glob enter on_glob $interpreter
    follow $interpreter exec {enter leave} on_exec
    follow $interpreter socket enter varies "it uses the network"
    follow $interpreter ::tcl::info::hostname enter asks_for_the_host
    if {$interpreter eq {}} return
    foreach unit {seconds milliseconds microseconds clicks} {
        follow $interpreter ::tcl::clock::$unit enter on_clock $interpreter
    }
    foreach name {load pid ::tcl::mathfunc::rand} { follow $interpreter $name enter varies "it calls $name" }
    foreach {variable listener} {::env on_variable ::tcl_platform(user) on_user} {
        interp alias $interpreter ::modproof::$listener {} ::modproof::$listener
        interp eval $interpreter [list trace add variable $variable read ::modproof::$listener]
    }
}

follow {} ::tcl::clock::seconds enter on_clock {}
set of_procedures(uname) {enter on_uname}
set of_commands(getenv) {enter on_getenv}
