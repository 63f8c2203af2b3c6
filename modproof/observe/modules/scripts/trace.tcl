# Runs the Tcl program in MODPROOF_TCL_PROGRAM, which is Lmod's translator or Environment Modules.
# Writes notes on that program and its modulefiles to the file MODPROOF_NOTES, in the same form as trace.lua.
namespace eval ::modproof {
    variable notes [open $::env(MODPROOF_NOTES) a]
    variable program $::env(MODPROOF_TCL_PROGRAM)
    # The listeners for the program's procedures, and for the commands that modulefiles use.
    variable of_procedures
    variable of_commands
    fconfigure $notes -buffering line

    proc note {args} {
        set words {}
        foreach word $args { lappend words [string map {\\ \\\\ \t \\t \n \\n} $word] }
        puts $::modproof::notes [join $words \t]
    }

    # Makes one of our procedures a listener for each call of a command. An empty interpreter name means the
    # main interpreter.
    proc follow {interpreter command when listener args} {
        set listener ::modproof::$listener
        if {$interpreter ne {}} { interp alias $interpreter $listener {} $listener }
        catch {interp eval $interpreter [list trace add execution $command $when [list $listener {*}$args]]}
    }

    proc on_proc {command args} {
        set name [lindex $command 1]
        if {[info exists ::modproof::of_procedures($name)]} {
            follow {} $name {*}$::modproof::of_procedures($name)
        }
    }

    proc on_interp {command status result args} {
        if {$status} return
        lassign $command _ action child name
        if {[string match cr* $action]} { watch_inputs $result; watch_refusals $result }
        if {$action eq "alias" && [llength $command] > 5 && [info exists ::modproof::of_commands($name)]} {
            follow $child $name {*}$::modproof::of_commands($name)
        }
    }

    source [file dirname [info script]]/trace_inputs.tcl
    source [file dirname [info script]]/trace_loads.tcl
    watch_inputs {}
    follow {} interp leave on_interp
    follow {} proc leave on_proc
}

set argv0 $::modproof::program
source $::modproof::program
