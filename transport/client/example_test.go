package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/ferrymq/ferry/transport/client"
)

func Example() {
	ctx := context.Background()
	c, err := client.Dial(ctx, brokerURL, client.Options{})
	if err != nil {
		log.Panic(err)
	}
	defer c.Close(ctx)

	for body, priority := range map[string]int{"routine": 4, "urgent": 9} {
		if err := c.Send(ctx, "/queue/orders", []byte(body), client.Priority(priority)); err != nil {
			log.Panic(err)
		}
	}

	orders, err := c.Subscribe(ctx, "/queue/orders")
	if err != nil {
		log.Panic(err)
	}
	for range 2 {
		m, err := orders.Receive(ctx)
		if err != nil {
			log.Panic(err)
		}
		fmt.Println(string(m.Body))
		// A lost connection only means that the message may come again.
		if err := m.Ack(ctx); err != nil && !errors.Is(err, client.ErrConnectionLost) {
			log.Panic(err)
		}
	}
	// Output:
	// urgent
	// routine
}

func ExampleClient_SendAsync() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	c, err := client.Dial(ctx, brokerURL, client.Options{})
	if err != nil {
		log.Panic(err)
	}
	defer c.Close(ctx)

	var confirmations []*client.Confirmation
	for i := range 1000 {
		confirmation, err := c.SendAsync(ctx, "/queue/readings", fmt.Append(nil, i))
		if err != nil {
			log.Panic(err)
		}
		confirmations = append(confirmations, confirmation)
	}
	for _, confirmation := range confirmations {
		if err := confirmation.Wait(ctx); err != nil {
			log.Panic(err)
		}
	}
	fmt.Println(len(confirmations), "stored")
	// Output: 1000 stored
}

func ExampleDurable() {
	ctx := context.Background()
	c, err := client.Dial(ctx, brokerURL, client.Options{ClientID: "billing"})
	if err != nil {
		log.Panic(err)
	}
	defer c.Close(ctx)

	prices, err := c.Subscribe(ctx, "/topic/prices", client.Durable("eu-prices"), client.Selector("region = 'eu'"))
	if err != nil {
		log.Panic(err)
	}
	for _, region := range []string{"us", "eu"} {
		if err := c.Send(ctx, "/topic/prices", []byte("9.99"), client.Header{Name: "region", Value: region}); err != nil {
			log.Panic(err)
		}
	}
	m, err := prices.Receive(ctx)
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(m.Header("region"), string(m.Body))
	m.AckNoWait()
	// Output: eu 9.99
}
