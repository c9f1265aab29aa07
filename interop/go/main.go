// Runs the scenarios of ../scenarios.json through azservicebus. Arguments name the ones to run.
package main

import (
	"context"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"time"
)

const scenarioTimeout = 90 * time.Second

type scenario struct {
	id  string
	run func(*bus)
}

func main() {
	all := slices.Concat(queueScenarios, messageScenarios, timeScenarios, topicScenarios, sessionScenarios,
		routingScenarios, errorScenarios, administrationScenarios, connectionScenarios)
	for _, each := range all {
		if slices.Contains(os.Args[1:], each.id) {
			report(each)
		}
	}
}

func report(each scenario) {
	ctx, cancel := context.WithTimeout(context.Background(), scenarioTimeout)
	defer cancel()
	defer func() {
		if failure := recover(); failure != nil {
			fmt.Printf("%v\n%s\nFAILED %s\n", failure, debug.Stack(), each.id)
		}
	}()
	b := newBus(ctx, each.id)
	defer b.close()
	each.run(b)
	fmt.Println("PASSED", each.id)
}
